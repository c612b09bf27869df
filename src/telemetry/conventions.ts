// A span's name and attributes, by OpenTelemetry's conventions for generative AI. Nothing here is a run's content.
import type { Attributes } from "@opentelemetry/api";
import type { Flow } from "../core/plan.ts";
import type { Span, SpanModelCall } from "../runtime/spans/span.ts";

export interface Description {
  name: string;
  attributes: Attributes;
}

/** The providers that the AI SDK and the conventions call by different names. */
const PROVIDERS = new Map([
  ["google.vertex", "gcp.vertex_ai"],
  ["google", "gcp.gemini"],
  ["vertex", "gcp.vertex_ai"],
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);

function providerOf(given: string): string {
  const [family = given, part] = given.split(".");
  return PROVIDERS.get(`${family}.${part}`) ?? PROVIDERS.get(family) ?? family;
}

function operation(name: string, subject: string, attributes: Attributes): Description {
  return { name: `${name} ${subject}`, attributes: { "gen_ai.operation.name": name, ...attributes } };
}

/** `flow` is set for a workflow's span. */
function headingOf({ kind, name, tool, agent }: Span, flow?: Flow): Description {
  if (tool)
    return operation("execute_tool", tool, { "gen_ai.tool.name": tool, "gen_ai.tool.type": "function" });
  if (agent) return operation("invoke_agent", agent, { "gen_ai.agent.name": agent });
  if (!flow)
    return { name: kind === name ? name : `${kind} ${name}`, attributes: { "keelson.node.kind": kind } };
  if (flow.inline || flow.agent) return { name, attributes: {} };
  // The conventions had the first of these in 1.41, and their own first release has the second in its place.
  return operation("invoke_workflow", name, { "gen_ai.workflow.name": name, "gen_ai.agent.name": name });
}

export function describeSpan(span: Span, flow?: Flow): Description {
  const { name, attributes } = headingOf(span, flow);
  const { status, error, review, effect } = span;
  const wentWrong = status !== "open" && status !== "done" && status !== "cancelled" && status !== "denied";
  return {
    name,
    attributes: {
      ...attributes,
      "error.type": wentWrong ? (error?.name ?? status) : undefined,
      "keelson.run.id": span.run,
      "keelson.status": status === "open" ? undefined : status,
      "keelson.pattern": span.pattern,
      "keelson.route": span.route,
      "keelson.failed_attempts": span.failures || undefined,
      "keelson.review.outcome": review?.outcome,
      "keelson.effect.key": effect?.key,
      "keelson.effect.outcome": effect?.outcome,
      "keelson.effect.sends": effect?.sends,
    },
  };
}

/** Only a model call's span has tokens, so that a sum over a trace counts each once. */
export function describeCall(
  { model: both, use }: SpanModelCall,
  run: string,
  failure?: string,
): Description {
  const colon = both.indexOf(":");
  const model = both.slice(colon + 1);
  return operation("chat", model, {
    "gen_ai.provider.name": colon < 0 ? undefined : providerOf(both.slice(0, colon)),
    "gen_ai.request.model": model,
    "gen_ai.usage.input_tokens": use?.input,
    "gen_ai.usage.output_tokens": use?.output,
    "gen_ai.usage.cache_read.input_tokens": use?.cacheRead,
    "gen_ai.usage.cache_creation.input_tokens": use?.cacheWrite,
    "gen_ai.usage.reasoning.output_tokens": use?.reasoning,
    "error.type": failure,
    "keelson.run.id": run,
    "keelson.usage.usd": use?.usd,
    "keelson.usage.estimated": use?.estimated,
  });
}
