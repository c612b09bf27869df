import type { ReactNode } from "react";
import type { WorkflowInfo } from "../../src/client/index.ts";
import { counted } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { Card } from "../parts/layout.tsx";
import { StartForm } from "../parts/start-form.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { linkTo, useTitle } from "../place.ts";
import { api, useApi } from "../queries.ts";
import { Matrix } from "./matrix.tsx";

function Workflow({ info }: { info: WorkflowInfo }): ReactNode {
  const { name, input, nodes, effects } = info;
  return (
    <div className="workflow">
      <div className="stack">
        <Card title={`Start ${name}`}>
          {typeof input?.description === "string" && <p className="muted">{input.description}</p>}
          <StartForm
            schema={input}
            label="Start"
            start={(request) => api.start({ workflow: name, ...request })}
          />
        </Card>
        <Card
          title={counted(nodes.length, "node")}
          aside={<a href={linkTo("runs", undefined, { workflow: name })}>Its runs →</a>}
        >
          <ol className="steps">
            {nodes.map(({ name: node, kind }) => (
              <li key={node} className={`chip kind-${kind}`}>
                <b>{node}</b>
                {kind !== node && <span className="muted">{kind}</span>}
              </li>
            ))}
          </ol>
          <p className="line muted">
            <Icon name={effects ? "effect" : "review"} />{" "}
            {effects ? "It has effects, so it may change the world." : "It declares no effect."}
          </p>
        </Card>
      </div>
      <Matrix workflow={info} />
    </div>
  );
}

export function Workflows({ name }: { name?: string }): ReactNode {
  useTitle("Workflows");
  return (
    <div className="page">
      <h1>Workflows</h1>
      <Loaded query={useApi("workflows", {})}>
        {({ workflows }) => {
          const chosen = name === undefined ? workflows[0] : workflows.find((each) => each.name === name);
          return (
            <>
              <nav className="tabs" aria-label="Workflows">
                {workflows.map((each) => (
                  <a
                    key={each.name}
                    href={linkTo("workflows", each.name)}
                    aria-current={each === chosen}
                    data-row
                  >
                    {each.name}
                  </a>
                ))}
              </nav>
              {chosen ? (
                <Workflow key={chosen.name} info={chosen} />
              ) : (
                <Empty
                  icon="workflows"
                  title={name ? `This server has no workflow ${name}` : "This server starts no workflows"}
                >
                  Name a file, as in <code>keelson serve workflow.ts</code>.
                </Empty>
              )}
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
