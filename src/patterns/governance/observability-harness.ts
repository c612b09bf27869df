import {
  digestOf,
  type Effect,
  type Host,
  type Invariants,
  type ListFilter,
  type RunResult,
  type RunSummary,
  type Runtime,
  Settings,
  type Status,
  type Workflow,
} from "../../index.ts";
import { labelled } from "../labels.ts";
import { alerting, type RunAlert, type Sighting, type WordedAlertRule } from "./observation/alerts.ts";
import { type Lens, type ObservedSpan, type Reading, read, runsIn } from "./observation/reading.ts";
import { type Redaction, redactor } from "./observation/redaction.ts";
import { type ObservedTotals, Totals } from "./observation/totals.ts";

/** What the journals say of a run, and of the tasks that it handed on. */
export interface RunReport {
  run: string;
  workflow: string;
  status: Status;
  /** Each after its parent. A task's first span has that of the run that handed it on as its parent. */
  spans: ObservedSpan[];
  totals: ObservedTotals;
  /** Damage to a journal, and any invariant that is broken. */
  violations: Reading["violations"];
  alerts: RunAlert[];
  /** Stands for the run's own events so far. Kept elsewhere, it exposes a journal whose hashes were forged too. */
  seal: string;
}

/** A function raises its alert by giving a message or `true`, or by throwing. */
export type AlertRule =
  | ((
      report: Omit<RunReport, "alerts">,
    ) => string | boolean | undefined | PromiseLike<string | boolean | undefined>)
  | WordedAlertRule;

export interface ObservabilityHarnessOptions {
  /** By name. Violations always raise the alert `integrity`. */
  alerts?: Readonly<Record<string, AlertRule>>;
  /** Sends an alert, as an effect. */
  notify?: Effect<RunAlert> | Effect<RunAlert>["send"];
  redact?: Redaction;
  /** True puts each span's input and output in the report. */
  values?: boolean;
  /** Your own, by the name of the workflow that they are for. */
  invariants?: Readonly<Record<string, Invariants>>;
}

export interface RunSurvey {
  statuses: Partial<Record<Status, number>>;
  totals: ObservedTotals;
  alerts: RunAlert[];
}

export interface ObservabilityHarness {
  /** Reports on the run that an id belongs to. It changes nothing, and asks no model. */
  inspect(host: Host, id: string, options?: { seal?: string }): Promise<RunReport>;
  /** Inspects, and then runs `alerting`, whose result says whether every alert was sent. */
  observe(
    runtime: Runtime,
    id: string,
    options?: { seal?: string },
  ): Promise<RunReport & { alerting: RunResult<RunAlert[]> }>;
  /** Inspects every run that matches, one at a time, and keeps only the sums and the alerts. */
  survey(host: Host, filter?: ListFilter): Promise<RunSurvey>;
  /** Asks the rules that are in words, and sends alerts. List it in `workflows`, so that it resumes after a crash. */
  readonly alerting: Workflow<Sighting, RunAlert[]>;
}

const INTEGRITY = "integrity";
const SHOWN_TO_MODELS = 30;

type Rules = readonly [string, AlertRule][];

async function alertsOf(report: Omit<RunReport, "alerts">, rules: Rules, lens: Lens): Promise<RunAlert[]> {
  const { run, violations } = report;
  const alerts = violations.slice(0, 1).map(({ message }) => ({ run, rule: INTEGRITY, message }));
  for (const [rule, check] of rules) {
    if (typeof check !== "function") continue;
    let said: unknown;
    try {
      said = await check(report);
    } catch (error) {
      said = `The rule broke: ${Object(error).message ?? error}`;
    }
    const message = typeof said === "string" ? lens.redact.text(said) : `The rule "${rule}" matches.`;
    if (said) alerts.push({ run, rule, message });
  }
  return alerts;
}

function overviewOf({ workflow, status, totals: { byNode: _, ...totals }, spans }: RunReport): unknown {
  const notable = spans
    .filter(({ kind, error, review, effect }) => kind !== "workflow" && (error ?? review ?? effect))
    .map(({ name, kind, status: ended, error, review, effect }) => ({
      ...{ name, kind, status: ended, error: error?.message },
      ...{ review: review?.outcome, effect: effect?.outcome },
    }));
  const [{ input, output } = {}] = spans;
  return {
    workflow,
    status,
    input,
    output,
    totals,
    notable: notable.length,
    latest: notable.slice(-SHOWN_TO_MODELS),
  };
}

function rulesOf(settings: Settings, alerts: ObservabilityHarnessOptions["alerts"]): Rules {
  const rules = alerts === undefined ? [] : labelled(settings, alerts, "alerts");
  for (const [label, rule] of rules) {
    if (label === INTEGRITY)
      settings.refuse(`the alert "${INTEGRITY}" is built in. Give yours another name.`);
    if (typeof rule === "function") continue;
    if (typeof rule?.when !== "string" || rule.when.trim() === "")
      settings.refuse(`the alert "${label}" must be a function, or have a condition in words as its "when".`);
    settings.only(rule, ["when", "model"], `the parts of the alert "${label}"`);
  }
  return rules;
}

/** Turns journals into linked spans, totals and alerts, with their integrity checked and private text hidden. */
export function observabilityHarness(
  name: string,
  options: ObservabilityHarnessOptions = {},
): ObservabilityHarness {
  const settings = new Settings(`The harness "${String(name)}"`);
  settings.only(options, ["alerts", "notify", "redact", "values", "invariants"]);
  const { values = false, invariants } = options;
  if (typeof values !== "boolean") settings.refuse("values must be true or false.");
  for (const [label, own] of invariants === undefined ? [] : labelled(settings, invariants, "invariants"))
    if (!Object.values(Object(own)).every((each) => typeof each === "object" && !Array.isArray(each)))
      settings.refuse(`invariants.${label} must be what invariantsOf gives for the workflow "${label}".`);
  const notify = typeof options.notify === "function" ? { send: options.notify } : options.notify;
  if (notify !== undefined) settings.function(notify?.send, "notify, or its send,");
  const lens: Lens = { redact: redactor(settings, options.redact), values, invariants };
  const rules = rulesOf(settings, options.alerts);
  const worded = rules.filter((rule): rule is [string, WordedAlertRule] => typeof rule[1] !== "function");
  const raising = alerting(name, worded, notify);

  const reportOf = async (
    { id: run, workflow, status }: RunSummary,
    reading: Reading,
  ): Promise<RunReport> => {
    const totals = new Totals();
    totals.add(reading.spans);
    const report = { run, workflow, status, ...reading, totals: totals.result() };
    return { ...report, alerts: await alertsOf(report, rules, lens) };
  };
  const inspect: ObservabilityHarness["inspect"] = async (host, id, given = {}) => {
    new Settings(`The harness "${name}"`, "invalid_option").only(given, ["seal"]);
    const root = await host.summary(id);
    const reading = await read(host, root, lens, given.seal);
    const family = [root.id];
    for (const parent of family) {
      for await (const task of runsIn(host, { parent })) {
        const { spans, violations } = await read(host, task, lens);
        for (const span of spans) reading.spans.push({ ...span, parent: span.parent ?? `${parent}/` });
        reading.violations.push(...violations);
        family.push(task.id);
      }
    }
    return reportOf(root, reading);
  };
  return {
    alerting: raising,
    inspect,
    observe: async (runtime, id, given) => {
      const report = await inspect(runtime, id, given);
      const { run, alerts } = report;
      const { tenant } = await runtime.summary(run);
      const sighting = { run, alerts, overview: worded.length > 0 ? overviewOf(report) : undefined };
      // The same sighting is the same run, unless that run failed: then what it could not send is tried again.
      for (let key = digestOf(sighting); ; ) {
        const [earlier] = await runtime.list({ workflow: name, key, tenant: tenant ?? "" });
        if (earlier && !["queued", "running", "waiting", "done"].includes(earlier.status)) {
          key = earlier.id;
          continue;
        }
        const result = await runtime.run(raising, sighting, { key, tenant });
        return { ...report, alerts: result.output ?? alerts, alerting: result };
      }
    },
    survey: async (host, filter = {}) => {
      const [totals, statuses, alerts] = [new Totals(), {} as RunSurvey["statuses"], [] as RunAlert[]];
      for await (const run of runsIn(host, filter)) {
        const report = await reportOf(run, await read(host, run, lens));
        totals.add(report.spans);
        statuses[run.status] = (statuses[run.status] ?? 0) + 1;
        alerts.push(...report.alerts);
      }
      return { statuses, totals: totals.result(), alerts };
    },
  };
}
