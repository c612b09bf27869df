import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef } from "react";
import type { Identity } from "../src/client/index.ts";
import { capital } from "./format.ts";
import { Inbox } from "./inbox/inbox.tsx";
import { Keys } from "./keys.tsx";
import { Mailboxes } from "./pages/mailboxes.tsx";
import { Runs } from "./pages/runs.tsx";
import { Redeem, SignIn, signOut } from "./pages/sign-in.tsx";
import { Workflows } from "./pages/workflows.tsx";
import { Icon } from "./parts/icon.tsx";
import { Boundary, Empty, Loaded } from "./parts/states.tsx";
import { linkTo, type Place, useFragment, usePlace } from "./place.ts";
import { api, codeOf, POLL_MS, token, useApi } from "./queries.ts";
import { RunPage } from "./run/run.tsx";
import { toggleTheme } from "./theme.ts";

const SECTIONS = ["inbox", "runs", "mailboxes", "workflows"] as const;

function Page({ section, id, query }: Place): ReactNode {
  if (section === "inbox") return <Inbox id={id} query={query} />;
  if (section === "runs") return id ? <RunPage key={id} id={id} query={query} /> : <Runs query={query} />;
  if (section === "mailboxes") return <Mailboxes />;
  if (section === "workflows") return <Workflows name={id} />;
  return <Empty icon="unknown" title="There is no such page" />;
}

function Shell({ me }: { me: Identity }): ReactNode {
  const place = usePlace();
  const main = useRef<HTMLElement>(null);
  const inbox = useApi("inbox", {}, { everyMs: POLL_MS });
  // biome-ignore lint/correctness/useExhaustiveDependencies: another page starts at its top.
  useEffect(() => void scrollTo(0, 0), [place.section, place.id]);
  const waiting = inbox.data?.items.length ?? 0;
  return (
    <div className="shell">
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <header className="top">
        <a className="brand" href={linkTo("inbox")}>
          <img src="icon.svg" alt="" width={24} height={24} />
          <span>Keelson</span>
        </a>
        <nav aria-label="Sections">
          {SECTIONS.filter((section) => section !== "mailboxes" || me.tenant === undefined).map((section) => (
            <a
              key={section}
              href={linkTo(section)}
              aria-current={place.section === section ? "page" : undefined}
            >
              <Icon name={section} />
              {capital(section)}
              {section === "inbox" && waiting > 0 && (
                <span className="count">
                  {waiting}
                  {inbox.data?.next && "+"}
                </span>
              )}
            </a>
          ))}
        </nav>
        {codeOf(inbox.error) === "server_unavailable" && (
          <output className="badge bad">The server is not answering</output>
        )}
        <span className="me" title={me.roles.join(", ")}>
          <b>{me.name}</b>{" "}
          <span className="muted wide-only">{[me.tenant, ...me.roles].filter(Boolean).join(" · ")}</span>
        </span>
        <Keys />
        <button
          type="button"
          className="quiet"
          aria-label="Light or dark"
          title="Light or dark"
          onClick={toggleTheme}
        >
          <Icon name="theme" />
        </button>
        {token.get() && (
          <button type="button" className="quiet" aria-label="Sign out" title="Sign out" onClick={signOut}>
            <Icon name="leave" />
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        <Boundary key={place.section}>
          <Page {...place} />
        </Boundary>
      </main>
    </div>
  );
}

export function App(): ReactNode {
  const code = /^#code=(.+)/.exec(useFragment())?.[1];
  const me = useQuery({ queryKey: ["me"], queryFn: () => api.me(), enabled: !code, staleTime: 60_000 });
  if (code) return <Redeem key={code} code={code} />;
  if (codeOf(me.error) === "unauthenticated") return <SignIn />;
  return <Loaded query={me}>{(identity) => <Shell me={identity} />}</Loaded>;
}
