import { messageOf } from "../core/error.ts";
import { isWorkflow, type Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import type { Identity } from "../identity/identity.ts";
import type { Mailbox } from "../mailboxes/mailbox.ts";
import type { Runtime } from "../runtime/options.ts";
import { type Notice, noticeWorkflow, type Webhook } from "./notices/webhook.ts";

export interface Limits {
  /** Of a request's body; 8 MiB unless set. */
  bodyBytes: number;
  /** For each caller, who may use ten seconds' worth at once; 100 unless set. */
  requestsPerSecond: number;
  /** Event streams that one caller may have open; 64 unless set. */
  streams: number;
}

export interface ServerOptions {
  /** The workflows that can be started through the API. Give them to `createRuntime` too. */
  workflows?: readonly Workflow[];
  /** The runtime's mailboxes, so that the API can tell their input schemas. */
  mailboxes?: Readonly<Record<string, Mailbox>>;
  /** Says who sent a request that has no Keelson token. Nothing refuses it. */
  authenticate?: (request: Request) => Identity | undefined | null | Promise<Identity | undefined | null>;
  /** Where it is reached other than on loopback, and the sites whose pages may call it, as in `https://ops.example.com`. */
  origins?: readonly string[];
  /** The prefix of the paths that it is given, if your server does not take that off. */
  basePath?: string;
  limits?: Partial<Limits>;
  /** Each is told of every new review and unknown effect. */
  webhooks?: readonly Webhook[];
  /** Kept with each run that it starts, as the `origin` of `runtime.start`. */
  runOrigin?: string;
  /** The folder of the console's files. `false` serves only the API. */
  console?: string | false;
  /** Hears of failures that callers are not told the cause of. The default is a process warning. */
  onError?: (error: unknown) => void;
}

/** What the routes have to work with. */
export interface Site extends Pick<ServerOptions, "authenticate" | "runOrigin"> {
  runtime: Runtime;
  workflows: ReadonlyMap<string, Workflow>;
  mailboxes: ReadonlyMap<string, Mailbox>;
  origins: readonly URL[];
  basePath: string;
  limits: Limits;
  /** For each webhook, the workflow that sends to it. */
  notices: readonly Workflow<Notice>[];
  report(error: unknown): void;
  /** Fires when the server closes. */
  closed: AbortSignal;
}

const USUAL_LIMITS: Limits = { bodyBytes: 8 * 2 ** 20, requestsPerSecond: 100, streams: 64 };

function originIn(text: string, settings: Settings): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/` || text.includes("*"))
    return settings.refuse(
      `${JSON.stringify(text)} is not an origin. Write one as https://ops.example.com, with no path.`,
    );
  return url;
}

/** The workflows that are offered, by name. */
export function byName(workflows: readonly Workflow[], settings: Settings): Map<string, Workflow> {
  if (!Array.isArray(workflows) || !workflows.every(isWorkflow))
    settings.refuse("workflows must be a list of workflows.");
  // Earlier versions of a workflow are listed to finish their runs. As in a runtime, the last of a name is the present one.
  return new Map(workflows.map((workflow) => [workflow.name, workflow]));
}

export function siteOf(runtime: Runtime, options: ServerOptions, closed: AbortSignal): Site {
  const settings = new Settings("createServer", "invalid_option");
  if (typeof runtime?.show !== "function") settings.refuse("its first argument must be a runtime.");
  settings.only(options, [
    "workflows",
    "mailboxes",
    "authenticate",
    "origins",
    "basePath",
    "limits",
    "webhooks",
    "runOrigin",
    "console",
    "onError",
  ]);
  const {
    workflows = [],
    mailboxes = {},
    authenticate,
    origins = [],
    basePath = "",
    limits = {},
    webhooks = [],
    onError,
  } = options;
  if (authenticate !== undefined) settings.function(authenticate, "authenticate");
  if (!Array.isArray(webhooks)) settings.refuse("webhooks must be a list.");
  if (!Array.isArray(origins)) settings.refuse("origins must be a list.");
  if (!/^(\/[\w.~-]+)*\/?$/.test(basePath)) settings.refuse('basePath must be a path such as "/keelson".');
  settings.only(limits, Object.keys(USUAL_LIMITS), "the limits");
  const limit = (name: keyof Limits): number =>
    settings.count(limits[name] ?? USUAL_LIMITS[name], `limits.${name}`);
  return {
    runtime,
    workflows: byName(workflows, settings),
    mailboxes: new Map(Object.entries(mailboxes)),
    authenticate,
    runOrigin: options.runOrigin,
    origins: origins.map((origin) => originIn(origin, settings)),
    basePath: basePath.replace(/\/$/, ""),
    limits: {
      bodyBytes: limit("bodyBytes"),
      requestsPerSecond: limit("requestsPerSecond"),
      streams: limit("streams"),
    },
    notices: webhooks.map((webhook) => noticeWorkflow(webhook, settings)),
    report: onError ?? ((error): void => process.emitWarning(messageOf(error), "KeelsonWarning")),
    closed,
  };
}
