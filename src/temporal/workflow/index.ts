// The code that runs in Temporal's sandbox. It may import only the core and the protocol.
import { CancellationScope, continueAsNew, defineUpdate, setHandler } from "@temporalio/workflow";
import { type Start, TELL, type Telling, type Told } from "../protocol.ts";
import { Conductor } from "./conductor.ts";

/** The one workflow type: any run of any plan. It returns the run's status. */
export function keelsonRun(start: Start): Promise<string | undefined> {
  const { cancelRequested } = CancellationScope.current();
  return CancellationScope.nonCancellable(async () => {
    const conductor = new Conductor(start);
    const scope = CancellationScope.current();
    // A handler would otherwise run in the root scope, and fail once that is cancelled.
    const tell = (telling: Telling): Promise<Told> => scope.run(() => conductor.tell(telling));
    setHandler(defineUpdate<Told, [Telling]>(TELL), tell);
    // Cancelling the workflow cancels the run, which still settles its effects before it ends.
    cancelRequested.catch(() => tell({ id: "cancel", inputs: [{ type: "cancel", id: "", by: "Temporal" }] }));
    const next = await conductor.conduct();
    if (next) await continueAsNew<typeof keelsonRun>(next);
    return start.state.ending?.status;
  });
}
