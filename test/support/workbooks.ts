import JSZip from "jszip";

const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** An XLSX file. A sheet is a list of rows, and a cell is text, a number, nothing, or `{ xml }` after `<c r="…"`. */
export function workbook(sheets, parts = {}) {
  const zip = new JSZip();
  const strings = [];
  const cell = (value, place) => {
    if (value === undefined) return "";
    if (value.xml) return `<c r="${place}"${value.xml}</c>`;
    if (typeof value === "number") return `<c r="${place}"><v>${value}</v></c>`;
    return `<c r="${place}" t="s"><v>${strings.push(value) - 1}</v></c>`;
  };
  const names = Object.keys(sheets);
  for (const [index, name] of names.entries()) {
    const rows = sheets[name].map(
      (cells, row) =>
        `<row r="${row + 1}">${cells.map((value, column) => cell(value, String.fromCharCode(65 + column) + (row + 1))).join("")}</row>`,
    );
    zip.file(`xl/worksheets/s${index}.xml`, `<worksheet><sheetData>${rows.join("")}</sheetData></worksheet>`);
  }
  const each = (write) => names.map(write).join("");
  zip.file(
    "xl/workbook.xml",
    `<workbook><sheets>${each((name, index) => `<sheet name="${name}" r:id="r${index}"/>`)}</sheets></workbook>`,
  );
  zip.file(
    "xl/_rels/workbook.xml.rels",
    `<Relationships>${each((_, index) => `<Relationship Id="r${index}" Target="worksheets/s${index}.xml"/>`)}</Relationships>`,
  );
  zip.file(
    "xl/sharedStrings.xml",
    `<sst>${strings.map((text) => `<si><t>${escaped(text)}</t></si>`).join("")}</sst>`,
  );
  for (const [path, xml] of Object.entries(parts)) zip.file(path, xml);
  return zip.generateAsync({ type: "nodebuffer", compression: "DEFLATE" });
}
