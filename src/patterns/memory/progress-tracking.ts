import { z } from "zod";
import {
  type Budget,
  type Context,
  KeelsonError,
  Settings,
  type Steering,
  tool,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { MAX_ITEMS, type TodoItem, TodoList } from "./todo-list.ts";

const PATTERN = "progress-tracking";

/** All that the worker of one item is given. */
export interface Assignment<Item> {
  list: string;
  number: number;
  of: number;
  item: Item;
}

export interface ProgressTrackingOptions<Task, Item, Result> {
  /** Writes the items, if the list has none. A model, the runtime's unless set, writes them as text. */
  plan?: Judge<Task, readonly Item[]>;
  /** Does one item, with nothing of the others in its context. The runtime's model unless set. */
  work?: Judge<Assignment<Item>, Result>;
  /** Names a task's list, so that a later run goes on with it. Unless set, each run has its own. */
  list?: (task: Task) => string;
  /** The acceptance check of each item. One that fails it stays active. */
  evidence?: (result: Result, item: Item, context: Context) => Verdict | PromiseLike<Verdict>;
  budget?: Budget;
}

/** `shared` is a node's context, or a runtime. */
export interface ProgressTracking<Task, Item, Result> {
  /** Works through the open items in order, and gives them all with their results. */
  readonly run: Workflow<Task, TodoItem<Item, Result>[]>;
  /** Shows an agent where its list stands on every turn, and gives it tools to add items and finish them. */
  steering<Shared>(listOf: (shared: Shared) => string): Steering<Shared>;
  status(shared: Pick<Context, "memory">, list: string): Promise<TodoItem<Item, Result>[]>;
  /** Deletes a list. Until then it is kept, finished or not. */
  clear(shared: Pick<Context, "memory">, list: string): Promise<void>;
}

type Options = ProgressTrackingOptions<unknown, unknown, unknown>;
type Held = { list: string; holder: string };

const Titles = z.array(z.string().trim().min(1).max(500)).min(1).max(MAX_ITEMS);
const PLANNING = instructionsOf(
  "Break the task into items, in the order in which to do them. Whoever does an item sees nothing but that item.",
);
const WORKING = instructionsOf("Do `item`, which is one part of a larger task, and give the result.");
/** How often a run goes back for items that were added while it worked. */
const MAX_SWEEPS = 20;
const SHOWN = { before: 3, after: 10, characters: 500 };

function planning(name: string, { plan }: Options): Workflow<{ list: string; task: unknown }> {
  const planner: Workflow<unknown> = isModel(plan)
    ? judgement("planner", plan, { instructions: PLANNING, output: z.object({ items: Titles }) })
    : judgement("planner", plan, { instructions: "", output: z.array(z.unknown()) });
  return workflow<{ list: string; task: unknown }>(`${name}-plan`)
    .child("items", planner, { input: ({ input }) => input.task })
    .done(({ input, items }, context) =>
      new TodoList(name, input.list, context).begin(isModel(plan) ? Object(items).items : items),
    );
}

function oneItem(name: string, { work, evidence }: Options): Workflow<Assignment<unknown> & Held> {
  // A later item's failure must not undo work that the list says is done.
  const accepted = workflow<Assignment<unknown>>(`${name}-work`)
    .child("result", judgement("worker", work, { instructions: WORKING }))
    .done(({ result }) => result, {
      final: true,
      evidence: evidence ? (result, { input }, context) => evidence(result, input.item, context) : "caller",
    });
  return workflow<Assignment<unknown> & Held>(`${name}-item`)
    .step("held", ({ input }, context) => new TodoList(name, input.list, context).assertHeldBy(input.holder))
    .child("result", accepted, { input: ({ input: { holder: _, ...assignment } }) => assignment })
    .done(({ input, result }, context) => new TodoList(name, input.list, context).finish(input, result), {
      evidence: "caller",
    });
}

function running(name: string, options: Options): Workflow<unknown, TodoItem<unknown>[]> {
  const read = (list: string, context: Context): Promise<TodoItem<unknown>[]> =>
    new TodoList(name, list, context).read();
  const sweep = workflow<Held & { finished: boolean }>(`${name}-sweep`)
    .step("open", async ({ input: { list, holder } }, context) => {
      const items = await read(list, context);
      return items
        .filter(({ status }) => status !== "done")
        .map(({ number, item }) => ({ list, holder, number, of: items.length, item }));
    })
    .map("items", ({ open }) => open, oneItem(name, options), { concurrency: 1 })
    .done(
      async ({ input }, context) => ({
        ...input,
        finished: (await read(input.list, context)).every(({ status }) => status === "done"),
      }),
      { evidence: "caller" },
    );
  return workflow<unknown>(name, { budget: options.budget, pattern: PATTERN })
    .step("taken", async ({ input }, context) => {
      const list = options.list ? options.list(input) : context.run;
      await new TodoList(name, list, context).take(context.run);
      return { list, holder: context.run, planned: (await read(list, context)).length > 0 };
    })
    .route(
      "planned",
      ({ taken }) => (taken.planned ? "earlier" : "now"),
      { earlier: () => {}, now: planning(name, options) },
      { input: ({ input, taken }) => ({ list: taken.list, task: input }) },
    )
    .loop("swept", ({ taken: { list, holder } }) => ({ list, holder, finished: false }), sweep, {
      until: ({ finished }) => finished,
      max: MAX_SWEEPS,
    })
    .done(({ taken }, context) => read(taken.list, context), { evidence: "caller" });
}

function noteOf(items: readonly TodoItem<unknown>[]): string {
  if (items.length === 0) return "Your to-do list is empty. Write it with add_todos before you start.";
  const active = items.findIndex(({ status }) => status === "active");
  if (active < 0) return `All ${items.length} items of your to-do list are done.`;
  const brief = (value: unknown): string | undefined =>
    (typeof value === "string" ? value : JSON.stringify(value))?.slice(0, SHOWN.characters);
  const near = items
    .slice(Math.max(0, active - SHOWN.before), active + 1 + SHOWN.after)
    .map((each) => JSON.stringify({ ...each, item: brief(each.item), result: brief(each.result) }));
  const lead = `Your to-do list has ${items.length} items. Do number ${active + 1}, and then call finish_todo.`;
  return [lead, ...near].join("\n");
}

function steeringOf<Shared>(name: string, listOf: (shared: Shared) => string): Steering<Shared> {
  // An update is made once however often its node is tried, so neither tool is an effect.
  const common = { kind: "read", pattern: PATTERN } as const;
  return {
    beforeTurn: async ({ shared }, context) => ({
      note: noteOf(await new TodoList(name, listOf(shared), context).read()),
    }),
    tools: {
      add_todos: tool({
        ...common,
        description: "Adds items to the end of your to-do list, which outlasts this conversation.",
        input: z.object({ items: Titles }),
        execute: async ({ items }, context, shared: Shared) => {
          await new TodoList(name, listOf(shared), context).append(items);
          return "Added.";
        },
      }),
      finish_todo: tool({
        ...common,
        description: "Marks the active item as done. Put in `result` whatever later items need to know.",
        input: z.object({ number: z.int().min(1), result: z.string().max(4000) }),
        execute: async ({ number, result }, context, shared: Shared) => {
          const list = new TodoList(name, listOf(shared), context);
          const item = (await list.read())[number - 1];
          if (!item || item.status === "open")
            throw new KeelsonError("not_open", `Item ${number} is not the active one.`);
          await list.finish(item, result);
          return `Item ${number} is done.`;
        },
      }),
    },
  };
}

/** A to-do list that is kept outside any context or run, with one item active at a time. */
export function progressTracking<Task = string, Item = string, Result = string>(
  name: string,
  options: ProgressTrackingOptions<Task, Item, Result> = {},
): ProgressTracking<Task, Item, Result> {
  const settings = new Settings(`The progress tracker "${String(name)}"`);
  settings.only(options, ["plan", "work", "list", "evidence", "budget"]);
  for (const part of ["list", "evidence"] as const)
    if (options[part] !== undefined) settings.function(options[part], part);
  return {
    run: running(name, options as Options) as Workflow<Task, TodoItem<Item, Result>[]>,
    steering: (listOf) => steeringOf(name, settings.function(listOf, "what gives the steering its list")),
    status: async (shared, list) => new TodoList<Item, Result>(name, list, shared).read(),
    clear: async (shared, list) => new TodoList(name, list, shared).clear(),
  };
}
