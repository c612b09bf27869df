import { digestOf } from "keelson";
import { z } from "zod";

export const Alert = z.object({
  line: z.int(),
  /** Milliseconds since 1970, by the log's own clock. */
  at: z.number(),
  device: z.string(),
  level: z.enum(["info", "warning", "error", "fatal"]),
  message: z.string(),
});
export type Alert = z.infer<typeof Alert>;

const LEVELS: [RegExp, Alert["level"]][] = [
  [/^(trace|debug|info|notice)$/i, "info"],
  [/^warn(ing)?$/i, "warning"],
  [/^(err|error|severe)$/i, "error"],
  [/^(fatal|failure|crit|critical|alert|emerg|emergency)$/i, "fatal"],
];
const LONGEST_MESSAGE = 1000;
/** A Blue Gene RAS record: seconds, date, node, time, node, type, component, level and message. */
const RAS = /^(?<seconds>\d{9,10}) \S+ (?<device>\S+) \S+ \S+ \S+ \S+ (?<level>[A-Z]+)(?: (?<message>.*))?$/;
/** A time, a level and a message. A device may stand before the level. */
const PLAIN =
  /^\[?(?<date>\d{4}-\d\d-\d\d)[T ](?<time>\d\d:\d\d:\d\d)(?:[.,]\d+)?(?: ?(?:Z|(?<hours>[+-]\d\d)(?::?(?<minutes>\d\d))?))?(?: (?:UTC|GMT|[CEW]ES?T|[CEMP][DS]T|[BIJK]ST))?\]? (?<rest>.+)$/;

/** Takes the first word off, without the brackets and dividers that loggers put round it. */
function takeField(words: string[]): string {
  const isDivider = (): boolean => words[0] === "-" || words[0] === "|";
  while (isDivider()) words.shift();
  const word = words.shift() ?? "";
  while (isDivider()) words.shift();
  return word.replace(/:$/, "").replace(/^\[(.*)\]$/, "$1");
}

function levelOf(word = ""): Alert["level"] | undefined {
  return LEVELS.find(([words]) => words.test(word.replace(/^\[|[\]:]+$/g, "")))?.[1];
}

/** Nothing if the line is in neither form. A time with no offset is taken as UTC. */
export function parseAlert(text: string, line: number): Alert | undefined {
  const plain = text.slice(0, LONGEST_MESSAGE).trim().replace(/\s+/g, " ");
  const ras = RAS.exec(plain)?.groups;
  const rasLevel = levelOf(ras?.level);
  if (ras && rasLevel)
    return {
      line,
      at: Number(ras.seconds) * 1000,
      device: ras.device ?? "",
      level: rasLevel,
      message: ras.message ?? "",
    };
  const { date, time, hours = "+00", minutes = "00", rest = "" } = PLAIN.exec(plain)?.groups ?? {};
  const words = rest.split(" ");
  const first = takeField(words);
  const device = levelOf(first) ? "" : first;
  const level = levelOf(first) ?? levelOf(takeField(words));
  const at = Date.parse(`${date}T${time}${hours}:${minutes}`);
  return level && !Number.isNaN(at) ? { line, at, device, level, message: words.join(" ") } : undefined;
}

export const PRIORITIES = ["P1", "P2", "P3", "P4"] as const;
export const Rating = z.object({
  priority: z.enum(PRIORITIES),
  /** What a device could be asked about, if it is something that a remedy might mend. */
  symptom: z.enum(["service", "link", "memory", "none"]),
  reason: z.string(),
});
export type Rating = z.infer<typeof Rating>;

const rated = (priority: Rating["priority"], symptom: Rating["symptom"], reason: string): Rating => ({
  priority,
  symptom,
  reason,
});

/** The first that matches holds. A failure of the machine comes before anything that would explain it away. */
const KNOWN: [RegExp, Rating][] = [
  [
    /panic|(un|non-?|(not|n['’]t) (be )?)correct(able|ed)|kernel terminated|power (failure|loss|deactivated)|overheat|data loss/i,
    rated("P1", "none", "A device has stopped, or has lost data."),
  ],
  [
    /(tlb error|storage|machine check) interrupt$|mount failed|input\/output error/i,
    rated("P2", "none", "Hardware or storage has failed under a job."),
  ],
  [
    /\bcorrected\b|\bCE sym\b|\bcorrectable\b/i,
    rated("P4", "memory", "An error was corrected, and the part may be wearing out."),
  ],
  [
    /no such file|permission denied|invalid or missing program|exec format error|not a directory|program image too big/i,
    rated("P4", "none", "A job was given a wrong path or program."),
  ],
  [
    // A flag is padded with dots to column 35 or beyond. An address or a version that ends a message is none.
    /\.{4} ?\d+$|^.{30,}[a-z]\.{1,3}[01]$|^(instruction address|data address|[\w ]+ register): 0x\w+$|registers:$|^(\w+:\w{8} ?)+$|^(\w+=0x\w+ ?)+$/i,
    rated("P4", "none", "It is a line of a register dump. The failure has its own alert."),
  ],
  [
    /not fully functional|can ?not get assembly information|link (is )?flapping|crc errors/i,
    rated("P3", "link", "A card or a link is degraded."),
  ],
  [/not responding|health check failed|proxy.*assert/i, rated("P3", "service", "A service does not answer.")],
];

/** Nothing if no rule knows the message. */
export function knownRating({ level, message }: Pick<Alert, "level" | "message">): Rating | undefined {
  const rating = KNOWN.find(([words]) => words.test(message))?.[1];
  // A fatal alert is never mended unseen, however mild its words.
  return level === "fatal" && rating && rating.symptom !== "none"
    ? rated("P2", "none", `${rating.reason} It was fatal.`)
    : rating;
}

/** By its level alone, so that what nobody has seen before still reaches a person if it is grave. */
export function ratingByLevel({ level }: Pick<Alert, "level">): Rating {
  return rated(
    level === "fatal" ? "P2" : level === "error" ? "P3" : "P4",
    level === "error" ? "service" : "none",
    `No rule knows this ${level} message.`,
  );
}

/** A message without what differs from one occurrence to the next. */
function templateOf(message: string): string {
  return message
    .toLowerCase()
    .replace(/\([^()]*\)|\S*\/\S*\/[^\s:,]*|(?<= )\.?\/[^\s:,]+|(?<=loading )[^\s:]+/g, "*")
    .replace(/[\w.:-]*\d[\w.:-]*/g, "#")
    .replace(/#(?:[ ,]+#)+/g, "#");
}

/** Alerts with one signature are one kind of trouble. Nothing for chatter, which opens no incident. */
export function signatureOf(alert: Alert): string | undefined {
  const rating = knownRating(alert);
  const isOnlyNoted = rating?.priority === "P4" && rating.symptom === "none";
  if (alert.level === "info" && (!rating || isOnlyNoted)) return undefined;
  const isRemediable = (rating ?? ratingByLevel(alert)).symptom !== "none";
  // A remedy is for one device, where a person wants one page for the whole storm.
  const what = isOnlyNoted && /dump/.test(rating.reason) ? "register dump" : templateOf(alert.message);
  return digestOf([alert.level, rating?.priority, what, isRemediable && alert.device]).slice(-16);
}
