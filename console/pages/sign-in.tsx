import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { createClient } from "../../src/client/index.ts";
import { Problem, Spinner } from "../parts/states.tsx";
import { go, linkTo, useTitle } from "../place.ts";
import { api, cache, token, useAction } from "../queries.ts";

/** Nothing that was read as one person may be shown to the next. */
function become(secret: string | undefined): void {
  token.set(secret);
  cache.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== "me" && queryKey[0] !== "signIn" });
  void cache.resetQueries({ queryKey: ["me"] });
}

export async function signOut(): Promise<void> {
  await api.signOut().catch(() => {});
  become(undefined);
}

export function SignIn({ problem }: { problem?: Error | null }): ReactNode {
  useTitle("Sign in");
  const signing = useAction(
    (secret: string) => createClient({ url: ".", token: secret }).me(),
    (_, secret) => {
      become(secret);
      if (problem) go(linkTo("inbox"), { replace: true });
    },
  );
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signing.mutate(String(new FormData(event.currentTarget).get("token")).trim());
        }}
      >
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Keelson</h1>
        <p className="muted">
          Open the link that <code>keelson token link</code> prints, or paste a token from{" "}
          <code>keelson token create</code>.
        </p>
        <Problem error={signing.error ?? problem} />
        <label className="field">
          <span>Token</span>
          <input name="token" type="password" required autoComplete="off" placeholder="keelson_…" />
        </label>
        <button type="submit" className="primary" disabled={signing.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}

/** Trades the code of a sign-in link for a token. A used link does no harm to someone who is signed in. */
export function Redeem({ code }: { code: string }): ReactNode {
  const { data, error } = useQuery({
    queryKey: ["signIn", code],
    queryFn: () =>
      api.signIn({ code }).then(
        (reply) => reply.token,
        (refusal) =>
          api.me().then(
            () => token.get() ?? "",
            () => Promise.reject(refusal),
          ),
      ),
    staleTime: "static",
    gcTime: 0,
  });
  useEffect(() => {
    if (data === undefined) return;
    become(data || undefined);
    go(linkTo("inbox"), { replace: true });
  }, [data]);
  return error ? <SignIn problem={error} /> : <Spinner />;
}
