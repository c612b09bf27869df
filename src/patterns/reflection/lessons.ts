import { digestOf } from "../../index.ts";
import { rankByKeywords } from "../keywords.ts";

/** Advice drawn from experience. A `lesson` is recalled for tasks like its own, and a `rule` for every task. */
export interface Lesson {
  id: string;
  kind: "lesson" | "rule";
  text: string;
  /** The start of the task that taught it. */
  about: string;
  /** The run that taught a lesson, or the ids of the lessons behind a rule. */
  from: readonly string[];
  /** A moving average, from 0 to 1, of the outcomes of the tasks for which it was recalled. */
  usefulness: number;
  helped: number;
  failed: number;
  /** It is kept only so that it is not learned again. */
  retired?: boolean;
  /** It has been weighed for a rule. */
  distilled?: boolean;
}

/** All that has been learned, with what was used or taught most lately last. */
export type Lessons = readonly Lesson[];

export const MOST_CHARACTERS = 500;
const FIRST_USEFULNESS = 0.5;
/** The weight of the latest outcome. It takes a new lesson to either bound below in three. */
const RECENCY = 0.3;
const RETIRED_BELOW = 0.2;
const PROVEN_FROM = 0.8;

export function lessonOf(kind: Lesson["kind"], text: string, about: string, from: readonly string[]): Lesson {
  const plain = text.normalize("NFC").toLowerCase().replace(/\s+/g, " ").replace(/[.!]$/, "");
  return {
    id: `${kind}-${digestOf(plain).slice(-12)}`,
    kind,
    text,
    about: about.slice(0, MOST_CHARACTERS),
    from,
    usefulness: FIRST_USEFULNESS,
    helped: 0,
    failed: 0,
  };
}

/** The most useful rules, and the most useful of the lessons nearest the task: `most` of each. */
export function recalled(all: Lessons, task: string, most: number): Lesson[] {
  const live = (kind: Lesson["kind"]): Lesson[] => all.filter((each) => each.kind === kind && !each.retired);
  const best = (some: Lessons): Lesson[] =>
    some.toSorted((a, b) => b.usefulness - a.usefulness).slice(0, most);
  const near = rankByKeywords(task, live("lesson").reverse(), ({ about, text }) => `${about} ${text}`);
  return [...best(live("rule").reverse()), ...best(near.slice(0, 2 * most))];
}

export function withOutcome(all: Lessons, used: Lessons, passed: boolean): Lessons {
  const ids = new Set(used.map(({ id }) => id));
  const scored = (lesson: Lesson): Lesson => {
    const usefulness = lesson.usefulness + RECENCY * (Number(passed) - lesson.usefulness);
    return {
      ...lesson,
      usefulness,
      helped: lesson.helped + Number(passed),
      failed: lesson.failed + Number(!passed),
      ...(usefulness < RETIRED_BELOW && { retired: true }),
    };
  };
  return [...all.filter(({ id }) => !ids.has(id)), ...all.filter(({ id }) => ids.has(id)).map(scored)];
}

/** Saying a lesson again earns it nothing. Past the capacity the stalest go, and the proven ones last. */
export function withLessons(all: Lessons, added: Lessons, capacity: number): Lessons {
  const kept = new Map(all.map((lesson) => [lesson.id, lesson]));
  for (const lesson of added) {
    const known = kept.get(lesson.id);
    kept.delete(lesson.id);
    kept.set(lesson.id, known ?? lesson);
  }
  const leaving = [...kept.values()].sort((a, b) => Number(isProven(a)) - Number(isProven(b)));
  for (const { id } of leaving.slice(0, Math.max(0, kept.size - capacity))) kept.delete(id);
  return [...kept.values()];
}

function isProven({ usefulness, retired }: Lesson): boolean {
  return usefulness >= PROVEN_FROM && !retired;
}

/** The proven lessons that have not yet been weighed for a rule. */
export function ripe(all: Lessons): Lesson[] {
  return all.filter((each) => each.kind === "lesson" && isProven(each) && !each.distilled);
}

export function withRules(all: Lessons, texts: readonly string[], from: Lessons, capacity: number): Lessons {
  const ids = from.map(({ id }) => id);
  return withLessons(
    all.map((each) => (ids.includes(each.id) ? { ...each, distilled: true } : each)),
    texts.map((text) => lessonOf("rule", text, "", ids)),
    capacity,
  );
}
