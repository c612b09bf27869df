// Floors on urgency, after the adult modifiers of the CTAS family of scales. They are an illustration, and no protocol.
import type { SignName } from "./signs.ts";
import { missingFrom, READINGS, type Reading, type Visit } from "./visit.ts";

export const BIASES = ["low", "medium", "high", "highest"] as const;
/** How weak a sign may be, and still raise the level. */
export type Bias = (typeof BIASES)[number];

/** A missing reading is NaN, so it is neither inside a range nor outside it. The last rules answer for it. */
type Facts = Record<Reading, number> & Partial<Record<SignName, true>> & { missing: Reading[] };
type Rule = [from: Bias, level: number, reason: string, holds: (facts: Facts) => boolean | undefined];

function inflamed({ celsius, pulse, breaths }: Facts): number {
  return [celsius >= 38 || celsius < 36, pulse > 90, breaths > 20].filter(Boolean).length;
}

function lacks({ missing }: Facts, ...readings: Reading[]): boolean {
  return readings.some((name) => missing.includes(name));
}

const RULES: Rule[] = [
  ["low", 1, "Arrest, or unresponsive", (f) => f.arrest || f.alertness >= 4],
  ["low", 1, "Shock", (f) => f.systolic < 70 || (f.systolic < 80 && f.pulse > 100) || f.pulse < 30],
  ["low", 1, "Failing breathing", (f) => f.saturation < 85 || f.breaths < 8 || f.breaths >= 40],
  ["low", 2, "Responds only to pain", (f) => f.alertness >= 3],
  ["low", 2, "Unstable circulation", (f) => f.systolic < 90 || f.pulse >= 140 || f.pulse < 40],
  ["low", 2, "Respiratory distress", (f) => f.saturation < 92 || f.breaths >= 30],
  ["low", 2, "Extreme temperature", (f) => f.celsius < 32 || f.celsius >= 41],
  ["low", 2, "Severe central pain", (f) => f.centralPain && f.pain >= 8],
  ["low", 3, "Severe pain", (f) => f.pain >= 8],
  ["low", 3, "Moderate central pain", (f) => f.centralPain && f.pain >= 4],

  ["medium", 2, "Fever with signs of sepsis", (f) => f.celsius >= 38 && inflamed(f) === 3],
  ["medium", 2, "Poisoning or self-harm", (f) => f.poisoning],
  ["medium", 3, "Possible stroke", (f) => f.stroke || f.facialPalsy],
  ["medium", 3, "Short of breath, or low saturation", (f) => f.breathless || f.saturation < 95],
  ["medium", 3, "Collapse, seizure or confusion", (f) => f.collapse || f.confusion],
  ["medium", 3, "Internal bleeding", (f) => f.bleeding],
  ["medium", 3, "Systemic allergic reaction", (f) => f.allergy],
  [
    "medium",
    3,
    "Palpitations, or a very abnormal pulse or pressure",
    (f) => f.palpitation || f.pulse > 120 || f.systolic >= 200,
  ],
  ["medium", 3, "Fever with a fast pulse or fast breathing", (f) => f.celsius >= 38 && inflamed(f) >= 2],

  ["high", 2, "Possible stroke, of unknown onset", (f) => f.stroke],
  ["high", 2, "Chest pain that may be cardiac", (f) => f.chestPain && !(f.age < 50)],
  [
    "high",
    2,
    "Short of breath, and old or breathing fast",
    (f) => f.breathless && (f.age >= 80 || f.breaths >= 24 || f.saturation < 95),
  ],
  ["high", 3, "Not fully alert", (f) => f.alertness >= 2],
  ["high", 3, "Chest pain", (f) => f.chestPain],
  ["high", 3, "Dizziness in an older patient", (f) => f.dizziness && !(f.age < 60)],
  ["high", 3, "Losing fluid, and in pain or old", (f) => f.fluidLoss && (f.pain >= 4 || !(f.age < 75))],
  [
    "high",
    4,
    "Moderate pain, weakness, fever or loss of fluid",
    (f) => f.pain >= 4 || f.weakness || f.fever || f.fluidLoss,
  ],

  [
    "highest",
    2,
    "Short of breath, bleeding or collapsed",
    (f) => f.breathless || f.bleeding || f.collapse || f.chestPain,
  ],
  ["highest", 3, "Moderate pain", (f) => f.pain >= 5],
  [
    "highest",
    3,
    "Fever, weakness or central pain in an older patient",
    (f) => (f.fever || f.weakness || f.centralPain) && !(f.age < 65),
  ],

  [
    "low",
    3,
    "A vital sign is missing, so instability is not ruled out",
    (f) => lacks(f, "alertness", "systolic", "pulse", "breaths"),
  ],
  [
    "low",
    3,
    "Saturation is missing where it matters",
    (f) => (f.breathless || f.chestPain) && lacks(f, "saturation"),
  ],
  [
    "medium",
    1,
    "Barely responsive, with vital signs missing",
    (f) => f.alertness >= 3 && lacks(f, "systolic", "pulse"),
  ],
  ["low", 3, "Temperature is missing where it matters", (f) => f.fever && lacks(f, "celsius")],
  ["high", 3, "Central pain has no score", (f) => f.centralPain && lacks(f, "pain")],
];

export interface Floor {
  level: number;
  reason: string;
}

/** Each rule that holds, the most urgent first. */
export function floorsFor(visit: Visit, signs: readonly SignName[], bias: Bias): Floor[] {
  const facts = Object.fromEntries([
    ...READINGS.map((name) => [name, visit[name] ?? Number.NaN]),
    ...signs.map((sign) => [sign, true]),
    ["missing", missingFrom(visit)],
  ]) as Facts;
  return RULES.filter(([from, , , holds]) => BIASES.indexOf(from) <= BIASES.indexOf(bias) && holds(facts))
    .map(([, level, reason]) => ({ level, reason }))
    .sort((a, b) => a.level - b.level);
}
