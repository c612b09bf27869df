import type { Arrow, Box, Diagram } from "./diagram.ts";

const SHAPES: Record<Box["kind"], [open: string, close: string, dot: string]> = {
  input: ["([", "])", "shape=oval"],
  step: ["[", "]", "shape=box"],
  route: ["{", "}", "shape=diamond"],
  child: ["[[", "]]", "shape=box, peripheries=2"],
  loop: ["[[", "]]", "shape=box, peripheries=2"],
  parallel: ["[/", "\\]", "shape=trapezium"],
  map: ["[/", "\\]", "shape=trapezium"],
  orchestrate: ["[/", "\\]", "shape=trapezium"],
  validate: ["{{", "}}", "shape=hexagon"],
  wait: ["((", "))", "shape=ellipse"],
  review: ["[/", "/]", "shape=parallelogram"],
  effect: [">", "]", "shape=note, style=bold"],
  done: ["([", "])", "shape=oval, peripheries=2"],
  agent: ["(", ")", "shape=box, style=rounded"],
};

const LINES: Record<Arrow["kind"], [mermaid: string, dot: string[]]> = {
  onward: ["-->", []],
  return: ["==>", ["style=bold", "constraint=false"]],
  opens: ["-.->", ["style=dashed"]],
  requires: ["-.-o", ["style=dotted", "arrowhead=odot"]],
};

function onOneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, " ");
}

/**
 * Even between quotes, Mermaid reads Markdown, HTML, icons and its own `direction` statement. Only what
 * none of them reads is left as it is.
 */
function mermaidText(lines: string[]): string {
  const special = /[^\p{L}\p{N} ,():_-]|:(?! )|^-|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<=direction) /gu;
  const escaped = lines.map((line) => onOneLine(line).replace(special, (char) => `#${char.codePointAt(0)};`));
  // `$$` opens a formula and `:fa-` names an icon even when escaped, so a space of no width splits them.
  return `"${escaped.join("<br>").replace(/#36;(?=#36;)|#58;(?=fa-)/g, "$&#8203;")}"`;
}

/** Graphviz reads backslash sequences and HTML entities in a label. */
function dotText(lines: string[]): string {
  const escaped = lines.map((line) => onOneLine(line).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;"));
  return `"${escaped.join("\\n")}"`;
}

export function toMermaid({ boxes, groups, arrows }: Diagram): string {
  const box = ({ id, kind, lines }: Box): string =>
    `  ${id}${SHAPES[kind][0]}${mermaidText(lines)}${SHAPES[kind][1]}`;
  return [
    "flowchart TD",
    ...boxes.map(box),
    ...groups.flatMap(({ id, title, boxes: inner }) => [
      `  subgraph ${id}[${mermaidText([title])}]`,
      ...inner.map((each) => `  ${box(each)}`),
      "  end",
    ]),
    ...arrows.map(
      ({ from, to, kind, label }) =>
        `  ${from} ${LINES[kind][0]}${label === undefined ? "" : `|${mermaidText([label])}|`} ${to}`,
    ),
  ].join("\n");
}

export function toDot({ name, boxes, groups, arrows }: Diagram): string {
  const box = ({ id, kind, lines }: Box): string => `  ${id} [label=${dotText(lines)}, ${SHAPES[kind][2]}];`;
  return [
    `digraph ${dotText([name])} {`,
    ...boxes.map(box),
    ...groups.flatMap(({ id, title, boxes: inner }) => [
      `  subgraph cluster_${id} {`,
      `    label=${dotText([title])};`,
      ...inner.map((each) => `  ${box(each)}`),
      "  }",
    ]),
    ...arrows.map(({ from, to, kind, label }) => {
      const traits = [...(label === undefined ? [] : [`label=${dotText([label])}`]), ...LINES[kind][1]];
      return `  ${from} -> ${to}${traits.length > 0 ? ` [${traits.join(", ")}]` : ""};`;
    }),
    "}",
  ].join("\n");
}
