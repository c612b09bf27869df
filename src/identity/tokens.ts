import { randomBytes, timingSafeEqual } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../core/error.ts";
import type { PassRecord } from "../core/events.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import { type MemoryStore, OWN_SPACE as SPACE } from "../ports/memory.ts";
import { sha256 } from "../values/digest.ts";
import type { Secrets } from "../values/secrets.ts";
import { checkIdentity, type Identity } from "./identity.ts";
import { mayReview } from "./roles.ts";

export interface Token extends Identity {
  id: string;
  createdAt: number;
  expiresAt?: number;
  revokedAt?: number;
  /** It was given for a sign-in code. */
  session?: true;
  /** No one has its secret. It stands for someone who approved through an `authenticate` hook. */
  vouched?: true;
}

/** A new token, and the secret that is shown this once. */
export interface Issued {
  token: Token;
  secret: string;
}

/** Only the hash of a secret is kept. A secret is 256 random bits, so a slow hash would add nothing. */
type StoredToken = Token & { hash: string };

const SECRET = /^keelson_([0-9a-f]{16})_[\w-]{43}$/;
const PAGE = 1000;
const CODE_MS = 15 * 60_000;
const SESSION: Duration = "30d";

function randomSecret(): string {
  return randomBytes(32).toString("base64url");
}

function shown({ hash: _, ...token }: StoredToken): Token {
  return token;
}

/** Whether a text has the form of a token's secret. */
export function isTokenSecret(text: string): boolean {
  return SECRET.test(text);
}

/** The tokens of one database, which every process that shares it sees at once. */
export class Tokens {
  readonly #store: MemoryStore;
  readonly #secrets: Secrets;
  readonly #now: () => number;

  constructor(store: MemoryStore, secrets: Secrets, now: () => number) {
    this.#store = store;
    this.#secrets = secrets;
    this.#now = now;
  }

  /** Makes a token. It lasts until it is revoked, unless `expires` is set. */
  async create(grant: Identity & { expires?: Duration }): Promise<Issued> {
    const settings = new Settings("A token", "invalid_option");
    settings.only(grant, ["name", "roles", "tenant", "expires"]);
    return this.#issue(checkIdentity(grant, settings), settings.duration(grant.expires, "expires"));
  }

  /** Every token, oldest first, with those that have expired or been revoked. */
  async list(): Promise<Token[]> {
    const tokens: Token[] = [];
    for (let after: string | undefined = ""; after !== undefined; ) {
      const page = await this.#store.list(SPACE, { prefix: "token/", after, limit: PAGE });
      for (const { text } of page) tokens.push(shown(JSON.parse(text)));
      after = page[PAGE - 1]?.key;
    }
    return tokens.sort((a, b) => a.createdAt - b.createdAt);
  }

  /** Revokes the token with an id, or every token with a name. What was approved with one, and is unsent, is not sent. */
  revoke(idOrName: string): Promise<Token[]> {
    return this.#changeAll(idOrName, (token) => ({ revokedAt: token.revokedAt ?? this.#now() }));
  }

  /** Replaces the roles of the token with an id, or of every token with a name. */
  async setRoles(idOrName: string, roles: readonly string[]): Promise<Token[]> {
    const checked = checkIdentity({ name: idOrName, roles }, new Settings("A token", "invalid_option"));
    return this.#changeAll(idOrName, () => ({ roles: checked.roles }));
  }

  /** Lets a token expire now. Unlike revoking it, this leaves its approvals standing. */
  async expire(id: string): Promise<void> {
    await this.#change(id, ({ expiresAt = Infinity }) => ({ expiresAt: Math.min(expiresAt, this.#now()) }));
  }

  /** The token that a secret belongs to, if it is still good. */
  async verify(secret: string): Promise<Token | undefined> {
    const id = SECRET.exec(secret)?.[1];
    const stored = id === undefined ? id : await this.#get(id);
    if (!stored || !timingSafeEqual(Buffer.from(sha256(secret)), Buffer.from(stored.hash))) return undefined;
    return stored.revokedAt === undefined && (stored.expiresAt ?? Infinity) > this.#now()
      ? shown(stored)
      : undefined;
  }

  /** A code that can be traded for a token once, within 15 minutes. It is what a sign-in link holds. */
  async createCode(identity: Identity): Promise<string> {
    const settings = new Settings("A sign-in link", "invalid_option");
    settings.only(identity, ["name", "roles", "tenant"]);
    const kept = {
      text: JSON.stringify(checkIdentity(identity, settings)),
      expiresAt: this.#now() + CODE_MS,
    };
    const code = randomSecret();
    await this.#store.change(SPACE, `code/${sha256(code)}`, () => kept);
    return code;
  }

  /** Trades a code for a token that lasts 30 days. Nothing if the code is wrong, used or too old. */
  async redeem(code: string): Promise<Issued | undefined> {
    const key = `code/${sha256(code)}`;
    // Anyone may ask, so a wrong code must cost no write.
    if (!(await this.#store.get(SPACE, key))) return undefined;
    let identity: Identity | undefined;
    await this.#store.change(SPACE, key, (present) => {
      identity = present && JSON.parse(present.text);
      return undefined;
    });
    return (
      identity &&
      this.#issue({ ...identity, session: true }, new Settings("A token").duration(SESSION, "expires"))
    );
  }

  /** @internal Keeps what stands for someone in step with the roles that a hook gives them, and gives it. */
  async follow(identity: Identity): Promise<Token | undefined> {
    const kept = await this.#store.get(SPACE, vouchedKey(identity));
    const token = kept && (await this.#get(kept.text));
    if (!token || token.revokedAt !== undefined) return undefined;
    const { roles } = identity;
    return isDeepStrictEqual(token.roles, roles) ? shown(token) : this.#change(token.id, () => ({ roles }));
  }

  /**
   * @internal Ties an approval to a token or, with none, to a record of whom a hook vouched for. It comes before the
   * approval is stored, so that no send can see one without the other.
   */
  async tie(review: string, digest: string, identity: Identity, token?: Token): Promise<void> {
    const { id } = token ?? (await this.follow(identity)) ?? (await this.#vouch(identity));
    const key = approvalKey(review, digest, this.#secrets.redact(identity.name));
    await this.#store.change(SPACE, key, () => ({ text: id }));
  }

  /** @internal Why a pass of a run no longer stands, if it was given with a token that has since lost the right to give it. */
  async withdrawal(run: string, { review, digest, by, role }: PassRecord): Promise<string | undefined> {
    if (review === undefined || by === undefined) return undefined;
    const tied = await this.#store.get(SPACE, approvalKey(run + review, digest, by));
    if (!tied) return undefined;
    const token = await this.#get(tied.text);
    if (!token || token.revokedAt !== undefined)
      return token?.vouched
        ? `the approvals of ${by} have been revoked.`
        : `the token with which ${by} approved it has been revoked.`;
    return mayReview(token.roles, role) ? undefined : `${by} approved it, and has since lost the role to.`;
  }

  async #get(id: string): Promise<StoredToken | undefined> {
    const kept = await this.#store.get(SPACE, `token/${id}`);
    return kept && JSON.parse(kept.text);
  }

  async #vouch({ name, roles, tenant }: Identity): Promise<Token> {
    const key = vouchedKey({ name, tenant });
    const before = await this.#store.get(SPACE, key);
    const { token } = await this.#issue({ name, roles, tenant, vouched: true }, undefined);
    // Two first approvals at once must share one record, since only that one will follow the person's roles.
    const id = await this.#store.change(SPACE, key, (present) =>
      present?.text === before?.text ? { text: token.id } : present,
    );
    if (id !== token.id) await this.#store.change(SPACE, `token/${token.id}`, () => undefined);
    return { ...token, id: String(id) };
  }

  async #issue(
    identity: Identity & Pick<Token, "session" | "vouched">,
    lifeMs: number | undefined,
  ): Promise<Issued> {
    const id = randomBytes(8).toString("hex");
    const secret = `keelson_${id}_${randomSecret()}`;
    const createdAt = this.#now();
    const token = {
      id,
      ...identity,
      createdAt,
      expiresAt: lifeMs === undefined ? lifeMs : createdAt + lifeMs,
    };
    await this.#store.change(SPACE, `token/${id}`, () => ({
      text: JSON.stringify({ ...token, hash: sha256(secret) }),
    }));
    return { token, secret };
  }

  async #change(id: string, change: (token: Token) => Partial<Token>): Promise<Token> {
    const text = await this.#store.change(SPACE, `token/${id}`, (present) => {
      if (!present)
        throw new KeelsonError("not_found", `There is no token with the id ${JSON.stringify(id)}.`);
      const token: StoredToken = JSON.parse(present.text);
      return { text: JSON.stringify({ ...token, ...change(token) }) };
    });
    return shown(JSON.parse(String(text)));
  }

  async #changeAll(idOrName: string, change: (token: Token) => Partial<Token>): Promise<Token[]> {
    const found = (await this.list()).filter(({ id, name }) => id === idOrName || name === idOrName);
    if (found.length === 0)
      throw new KeelsonError("not_found", `No token has the id or name ${JSON.stringify(idOrName)}.`);
    return Promise.all(found.map(({ id }) => this.#change(id, change)));
  }
}

function vouchedKey({ name, tenant }: Omit<Identity, "roles">): string {
  return `vouched/${sha256(JSON.stringify([tenant, name]))}`;
}

function approvalKey(review: string, digest: string, by: string): string {
  return `approval/${sha256(JSON.stringify([review, digest, by]))}`;
}
