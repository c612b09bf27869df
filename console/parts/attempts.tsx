import type { ReactNode } from "react";
import type { Attempt, TaskStatus } from "../../src/client/index.ts";
import { capital } from "../format.ts";
import { Items } from "./layout.tsx";
import { StatusMark } from "./status.tsx";
import { Code, Plain } from "./text.tsx";
import { Lasted, When } from "./time.tsx";

const SHOWN = 50;
const ROLES: Record<string, string> = { run: "Attempt", lookup: "Look-up" };

const OUTCOMES: Record<Attempt["outcome"], [TaskStatus, string]> = {
  running: ["running", "is running"],
  succeeded: ["done", "succeeded"],
  failed: ["failed", "failed"],
  paused: ["waiting", "was paused"],
  lost: ["unknown", "was lost: its worker died or stalled"],
  withdrawn: ["cancelled", "was withdrawn"],
};

const FINDINGS: Record<string, [TaskStatus, string]> = {
  found: ["done", "found it"],
  not_found: ["unknown", "did not find it"],
  never: ["cancelled", "proved that it cannot land"],
};

function Row({ attempt }: { attempt: Attempt }): ReactNode {
  const { role, outcome, finding, sent, error, stack } = attempt;
  const found = role === "lookup" ? FINDINGS[finding ?? ""] : undefined;
  const [status, words] = found ?? OUTCOMES[outcome];
  return (
    <>
      <StatusMark status={status} />
      <div>
        <div className="spread">
          <span>
            <b>{ROLES[role] ?? capital(role)}</b> {words}
            {finding && !found && ` (${finding})`}
            {role === "send" &&
              outcome !== "succeeded" &&
              (sent ? ", after it was dispatched" : ", before dispatch")}
          </span>
          <small className="muted">
            <Lasted {...attempt} /> · <When at={attempt.startedAt} />
          </small>
        </div>
        {error && (
          <p className="muted">
            <Plain text={error} />
          </p>
        )}
        {stack && (
          <details>
            <summary>Stack</summary>
            <Code text={stack} />
          </details>
        )}
      </div>
    </>
  );
}

export function Attempts({ attempts }: { attempts: Attempt[] }): ReactNode {
  return (
    <>
      {attempts.length > SHOWN && (
        <p className="muted">
          The last {SHOWN} of {attempts.length}.
        </p>
      )}
      <Items
        className="marked"
        items={attempts.slice(-SHOWN).map((attempt) => <Row key={attempt.startedAt} attempt={attempt} />)}
      />
    </>
  );
}
