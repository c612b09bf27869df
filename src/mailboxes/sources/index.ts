export type { FileInput } from "./file-item.ts";
export { type CsvSourceOptions, type FolderSourceOptions, fromCsv, fromFolder } from "./from-files.ts";
export { type ScheduleOptions, schedule } from "./schedule.ts";
