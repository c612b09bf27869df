import { agent, goto, quorum, workflow } from "keelson";
import { expect, test } from "vitest";
import { diagramOf } from "../../src/graph/diagram.ts";
import { toDot, toMermaid } from "../../src/graph/diagram-formats.ts";
import { reading, writing } from "../support/mock-models.ts";

const one = () => 1;
const vet = workflow("vet").done(one);
const clerk = agent("clerk", {
  maxTurns: 5,
  tools: {
    look: reading(one),
    pay: writing(one, { review: true }),
    mail: writing(one, { review: { when: () => true } }),
  },
});
const flow = workflow("claim")
  .child("notes", clerk, { onError: one })
  .parallel("found", { first: vet, second: vet }, { join: quorum(1), losers: "keep" })
  .route("kind", () => "deep", { deep: vet, spam: goto("done") })
  .step("draft", one)
  .validate("cited", { of: "draft", check: () => true, rework: { to: "draft", max: 2 } })
  .effect("sent", one, { of: "draft", requires: ["cited"] })
  .done(one, { evidence: () => true });

test("a diagram has each route, return, guard, join and child, and an agent as one box", () => {
  const { boxes, groups, arrows } = diagramOf(flow.plan);
  const all = [...boxes, ...groups.flatMap((group) => group.boxes)];
  const named = (name) => all.find(({ lines }) => lines[0] === name);
  const nameOf = (id) => all.find((box) => box.id === id).lines[0];
  expect(groups).toMatchObject([{ title: "vet", boxes: [{ kind: "input" }, { kind: "done" }] }]);
  expect(named("found").lines).toContain("parallel, join: quorum of 1, losers kept");
  expect(named("clerk").lines).toEqual([
    "clerk",
    "agent, at most 5 turns",
    "look (read)",
    "pay (effect, reviewed)",
    "mail (effect, some reviewed)",
  ]);
  expect(all).toHaveLength(12);
  const labelled = arrows.filter(({ label }) => label);
  expect(labelled.map(({ from, to, kind, label }) => [nameOf(from), kind, label, nameOf(to)])).toEqual([
    ["notes", "opens", "on error", "onError"],
    ["found", "opens", "first", "input"],
    ["found", "opens", "second", "input"],
    ["kind", "opens", "deep", "input"],
    ["kind", "onward", "spam", "done"],
    ["cited", "return", "on invalid, at most 2", "draft"],
    ["cited", "requires", "required", "sent"],
  ]);
});

test("names and roles stay text in both formats", () => {
  const role = '"]\nend <b>&amp; `x` \\N direction LR %% fa:fa-x $$';
  const { plan } = workflow("graph")
    .child("end", workflow("subgraph").done(one))
    .review("_a_b_", { of: "end", role })
    .done(one);
  const [mermaid, dot] = [toMermaid, toDot].map((format) => format(diagramOf(plan)).split("\n"));
  expect(mermaid).toEqual(
    expect.arrayContaining([
      '  n0_1[["end"]]',
      '  subgraph g1["subgraph"]',
      '  n0_2[/"#95;a_b#95;<br>review of end by #34;#93; end #60;b#62;#38;amp#59; #96;x#96; #92;N direction#32;LR #37;#37; fa#58;#8203;fa-x #36;#8203;#36;"/]',
    ]),
  );
  expect(dot).toEqual(
    expect.arrayContaining([
      'digraph "graph" {',
      '  n0_2 [label="_a_b_\\nreview of end by \\"] end <b>&amp;amp; `x` \\\\N direction LR %% fa:fa-x $$", shape=parallelogram];',
    ]),
  );
});
