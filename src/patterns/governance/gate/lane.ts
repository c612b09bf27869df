import {
  type Context,
  digestOf,
  type Effect,
  type OpenBuilder,
  type Pass,
  type Receipt,
  Rejected,
  type Workflow,
  workflow,
} from "../../../index.ts";
import type { Design, GateResult } from "./design.ts";
import { denial, type Finding, type Layer, type Passage, stops } from "./layer.ts";
import { guardsOf, signOff } from "./sign-off.ts";

/** A payload, with each layer's finding on it. */
export interface Examined {
  payload: unknown;
  findings: readonly Finding[];
}

type Flow = OpenBuilder<Examined>;
type Scope = Readonly<Record<string, unknown>> & { input: Examined };

function findingIn(scope: Scope, { layers }: Design, layer: Layer): Finding | undefined {
  return ((scope.findings ?? scope.input.findings) as Finding[])[layers.indexOf(layer)];
}

function isEdited({ input, action }: Scope): boolean {
  return digestOf(action) !== digestOf(input.payload);
}

function passageId({ run }: Context, { name }: Layer): string {
  return `${run}/${name}`;
}

async function release(layers: readonly Layer[], payload: unknown, context: Context): Promise<void> {
  // What cannot be given back stays counted, which errs on the safe side.
  for (const layer of layers)
    await layer.release?.(payload, passageId(context, layer), context).catch(() => {});
}

/** The action, with every layer's last word before it. */
function permitted({ layers }: Design, action: Effect<unknown>): Effect<unknown> {
  // After a first attempt, an earlier send may have landed.
  const unsent = (payload: unknown, context: Context): unknown =>
    context.attempt === 1 && release(layers, payload, context);
  return {
    ...action,
    authorize: async (request, context) => {
      if (action.authorize && (await action.authorize(request, context)) !== true) {
        await unsent(request.payload, context);
        return false;
      }
      for (const layer of layers) {
        const refusal = await layer.permit?.(request, passageId(context, layer), context);
        if (refusal === undefined) continue;
        await unsent(request.payload, context);
        throw denial(layer.name, refusal);
      }
      return true;
    },
    send: async (payload, context) => {
      try {
        return await action.send(payload, context);
      } catch (error) {
        if (error instanceof Rejected && !error.retryable) await unsent(payload, context);
        throw error;
      }
    },
  };
}

function resultOf(scope: Scope, design: Design, asking: readonly Layer[]): GateResult<unknown, unknown> {
  const receipt = scope.sent as Receipt<unknown> | undefined;
  return {
    status: receipt ? "sent" : "cleared",
    payload: scope.action,
    key: receipt?.key,
    value: receipt?.source === "person" ? undefined : receipt?.value,
    approvedBy: asking.map(({ name }) => (scope[guardsOf(name)[0]] as Pass).by ?? ""),
    reasons: design.layers.map((layer) => `${layer.name}: ${findingIn(scope, design, layer)?.reason}`),
  };
}

/**
 * The way to the action when just these layers ask a person. A guard binds only an effect in its own workflow, and
 * an edit goes back only within one, so a lane holds the guards of every layer.
 */
export function lane(
  name: string,
  design: Design,
  asking: readonly Layer[],
  examine: Workflow<unknown, Finding[]>,
): Workflow<Examined, GateResult<unknown, unknown>> {
  const { layers, action, evidence, retry, timeout, undo } = design;
  const edit = asking.length > 0 && design.editable !== false ? design.input : undefined;
  const requires: string[] = [];
  let flow: Flow = workflow<Examined>(name)
    .step("action", ({ input }) => input.payload)
    .open();
  const run = (layer: Layer, part: "recheck" | "reserve" | "record" | "verify"): string | undefined => {
    const child = layer[part];
    if (!child) return undefined;
    const input = (scope: Scope, context: Context): Passage => ({
      id: passageId(context, layer),
      payload: scope.action,
      facts: findingIn(scope, design, layer)?.facts,
      ...(scope.sent ? { value: resultOf(scope, design, asking).value, edited: isEdited(scope) } : {}),
    });
    flow = flow.child(`${layer.name}-${part}` as string, child, { input }).open();
    return `${layer.name}-${part}`;
  };
  const guard = (node: string, check: (scope: Scope, context: Context) => Promise<string[]>): void => {
    flow = flow.validate(node, { of: "action", check: (_, scope, context) => check(scope, context) }).open();
    requires.push(node);
  };

  if (edit)
    flow = flow
      .route(
        "findings",
        (scope) => (isEdited(scope) ? "edited" : "same"),
        { same: ({ input }) => input.findings, edited: examine },
        { input: (scope) => scope.action },
      )
      .open();
  for (const layer of layers.filter((each) => each.examine))
    guard(`${layer.name}-rules`, async (scope) => {
      const finding = findingIn(scope, design, layer) as Finding;
      if (stops(finding)) return [finding.reason];
      const unasked = finding.verdict === "ask" && !asking.includes(layer);
      return unasked ? [`It would need the approval of "${layer.name}" too: ${finding.reason}`] : [];
    });
  // An edit cannot make the first requester a stranger to their own request.
  const requesters = (scope: Readonly<Record<string, unknown>>): string[] =>
    layers.flatMap(({ requester }) =>
      requester ? [requester((scope.input as Examined).payload), requester(scope.action)] : [],
    );
  for (const { name: layer, approvers = {} } of asking) {
    flow = signOff(flow, { name: layer, of: "action", approvers, requesters, edit });
    requires.push(...guardsOf(layer));
  }
  for (const part of asking.length > 0 ? (["recheck", "reserve"] as const) : (["reserve"] as const)) {
    for (const layer of layers) {
      const node = run(layer, part);
      if (node)
        guard(`${node}-passed`, async (scope, context) => {
          if (!stops(scope[node] as Finding)) return [];
          if (part === "reserve") await release(layers, scope.action, context);
          throw denial(layer.name, (scope[node] as Finding).reason);
        });
    }
  }
  const result = (scope: Scope): GateResult<unknown, unknown> => resultOf(scope, design, asking);
  if (!action) return flow.done(result);

  const sending = { of: "action", requires: requires as never[], retry, timeout, undo };
  flow = flow.effect("sent", permitted(design, action), sending).open();
  for (const layer of layers) run(layer, "record");
  const verified = layers.flatMap((layer) => {
    const node = run(layer, "verify");
    if (!node) return [];
    const check = (_: unknown, scope: Scope): true | string[] =>
      !stops(scope[node] as Finding) || [(scope[node] as Finding).reason];
    flow = flow.validate(`${node}-passed` as string, { of: "sent", check }).open();
    return [`${node}-passed`];
  });
  if (!evidence && verified.length === 0) return flow.done(result, { evidence: "caller" });
  return flow.done(result, {
    evidence: (output, scope, context) =>
      verified.every((node) => scope[node]) && (evidence ? evidence(output, context) : true),
  });
}
