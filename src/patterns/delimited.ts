/** Text as data in a prompt: inside a tag that it can neither close nor imitate. */
export function delimited(
  tag: string,
  text: string,
  attributes: Record<string, string | undefined> = {},
): string {
  const spelled = Object.entries(attributes).map(([name, value]) =>
    value === undefined
      ? ""
      : ` ${name}=${JSON.stringify(value).replaceAll("<", "&lt;").replaceAll(">", "&gt;")}`,
  );
  return `<${tag}${spelled.join("")}>\n${text.replace(new RegExp(`<(?=/?${tag}\\b)`, "gi"), "&lt;")}\n</${tag}>`;
}

/** JSON would refuse a bigint, and show a map or a set as empty. */
function plain(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}

/** A text as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" || typeof value === "bigint"
    ? String(value)
    : JSON.stringify(value ?? null, plain);
}
