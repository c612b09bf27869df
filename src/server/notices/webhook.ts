import { createHmac } from "node:crypto";
import { messageOf } from "../../core/error.ts";
import type { Context } from "../../graph/context.ts";
import { Rejected } from "../../graph/effect.ts";
import type { Workflow } from "../../graph/program.ts";
import type { Retry, Settings } from "../../graph/settings.ts";
import { workflow } from "../../graph/workflow.ts";
import { sha256 } from "../../values/digest.ts";

/** Where notices go, signed as Standard Webhooks are. Neither the URL nor the secret is stored. */
export interface Webhook {
  url: string;
  /** `whsec_` and 24 to 64 random bytes in Base64. While you change it, give both, and each signs. */
  secret: string | readonly string[];
  /** True unless set: the receiver drops a repeated `webhook-id`, so a delivery in doubt is made again. */
  idempotent?: boolean;
  /** Ten attempts over about a day unless set. */
  retry?: number | Retry;
}

/** The body of a webhook. It says what waits, and holds nothing of the payload. */
export interface Notice {
  type: "review.opened" | "effect.unknown";
  /** When the server saw it, as in 2030-01-31T12:00:00.000Z. */
  timestamp: string;
  data: {
    /** For the routes under `/api/waiting`. */
    id: string;
    run: string;
    workflow: string;
    tenant?: string;
    role?: string;
    expiresAt?: number;
    /** Its page in the console, if the server has `origins`. */
    url?: string;
  };
}

/** Starts the name of every workflow that sends notices. */
export const NOTICE = "keelson-notice-";

const USUAL_RETRY: Retry = { attempts: 10, delay: "5s", factor: 4, maxDelay: "6h" };
const TIMEOUT = "30s";
const GONE = 410;
/** Failures that come before a request has left this machine. */
const NEVER_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

function keyIn(secret: unknown, settings: Settings): Buffer {
  const [, base64 = ""] = /^whsec_([A-Za-z0-9+/]+={0,2})$/.exec(String(secret).trim()) ?? [];
  const key = Buffer.from(base64, "base64");
  if (key.length >= 24 && key.length <= 64) return key;
  return settings.refuse(
    "a webhook's secret must be whsec_ and 24 to 64 bytes in Base64. Make one with: echo whsec_$(openssl rand -base64 32)",
  );
}

async function post(url: URL, keys: Buffer[], notice: Notice, { key, signal }: Context): Promise<number> {
  const body = JSON.stringify(notice);
  // The signed text is joined by full stops, so the id may hold none.
  const id = `msg_${sha256(key).slice(0, 32)}`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const sign = (secret: Buffer): string =>
    `v1,${createHmac("sha256", secret).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
  const headers = {
    "Content-Type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": keys.map(sign).join(" "),
  };
  // A URL's path may be a credential, so messages name only its host.
  const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal }).catch(
    (error: unknown) => {
      const { code, message = messageOf(error) } = Object(Object(error).cause);
      if (NEVER_CONNECTED.has(code) || message === "bad port")
        throw new Rejected(`Cannot reach ${url.host} (${code ?? message}).`, { retryable: true });
      throw new Error(`No response from ${url.host} (${code ?? message}).`);
    },
  );
  await response.body?.cancel().catch(() => {});
  const { status } = response;
  if (response.ok) return status;
  const message = `${url.host} answered ${status}.`;
  // A receiver may fail after it has acted.
  throw status >= 500 ? new Error(message) : new Rejected(message, { retryable: status !== GONE });
}

/** The workflow that delivers one notice. It is named after its URL, so only a server that has the URL takes it up. */
export function noticeWorkflow(webhook: Webhook, settings: Settings): Workflow<Notice> {
  settings.only(webhook, ["url", "secret", "idempotent", "retry"], "the parts of a webhook");
  const { secret, idempotent = true, retry = USUAL_RETRY } = webhook;
  const url = URL.canParse(webhook.url) ? new URL(webhook.url) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    return settings.refuse(
      "a webhook's url must start with https:// or http://, and hold no user or password.",
    );
  const secrets = Array.isArray(secret) && secret.length > 0 ? secret : [secret];
  const keys = secrets.map((each) => keyIn(each, settings));
  const send = (notice: Notice, context: Context): Promise<number> => post(url, keys, notice, context);
  return workflow<Notice>(NOTICE + sha256(url.href).slice(0, 8))
    .effect("sent", { send, idempotent }, { of: "input", requires: [], retry, timeout: TIMEOUT })
    .done(({ input }) => input.data.id, {
      evidence: (_, { sent }) => sent.source === "person" || sent.value < 300,
    });
}
