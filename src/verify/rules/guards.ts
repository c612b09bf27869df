import type { Target } from "../../core/plan.ts";
import { type Stay, upFrom } from "../frame.ts";
import { type Complaint, type Rule, type Scene, shortDigest } from "../rule.ts";

/** Where the route that a node took leads. */
export function targetOf({ node, route }: Stay): Target | undefined {
  if (route?.startsWith("on "))
    return Object.entries(node.on ?? {}).find(([name]) => route === `on ${name}`)?.[1];
  return node.kind === "route" ? node.branches.find(({ label }) => label === route)?.target : undefined;
}

/** The node that the plan lets a scope enter next, if any. */
function nextIndex({ trail, frame, stay }: Scene): number | undefined {
  if (!stay) return 1;
  if (stay.rewoundTo !== undefined) return trail.indexOf(frame.flow, stay.rewoundTo);
  const target = targetOf(stay);
  if (!target || !("to" in target)) return stay.completed ? stay.index + 1 : undefined;
  const to = trail.indexOf(frame.flow, target.to);
  return to > stay.index ? to : undefined;
}

function lacksPass(digest: string | undefined, { frame, stay }: Scene): Complaint {
  if (stay?.node.kind !== "effect") return false;
  for (const guard of stay.node.requires) {
    const pass = frame.passes.get(guard);
    if (!pass) return `It requires "${guard}", which had not passed.`;
    if (pass.subject !== frame.values.get(stay.node.of))
      return `"${guard}" passed an earlier revision of "${stay.node.of}".`;
    if (pass.record.digest !== digest)
      return `It sent ${shortDigest(digest)}, and "${guard}" passed ${shortDigest(pass.record.digest)}.`;
  }
  return false;
}

export const GUARD_RULES: Rule[] = [
  {
    name: "follows-the-plan",
    guarantee: "no bypass",
    on: {
      "node.routed": ({ label }, { stay }) => {
        if (!stay || !targetOf({ ...stay, route: label }))
          return `It took the route "${label}", which it does not have.`;
        return (
          !label.startsWith("on ") &&
          stay.result?.label !== label &&
          `It took "${label}", which its router did not choose.`
        );
      },
      "node.entered": ({ node }, scene) => {
        const { trail, frame, stay } = scene;
        if (node === "input" && !stay) return false;
        let next = nextIndex(scene);
        // A fork skips what its source skipped.
        const skipped = (name = ""): boolean =>
          name !== node && !frame.parent && trail.fork?.recorded[name] === null;
        while (next !== undefined && skipped(frame.flow.nodes[next]?.name)) next++;
        return (
          trail.indexOf(frame.flow, node) !== next &&
          `It went on to "${node}", where no edge of the plan leads from here.`
        );
      },
    },
  },
  {
    name: "sent-what-passed",
    guarantee: "no bypass",
    on: {
      "effect.intended": ({ digest }, scene) => lacksPass(digest, scene),
      "effect.sending": (_, scene) => lacksPass(scene.stay?.effect?.intent.digest, scene),
      "guard.passed": ({ pass }, { stay }) =>
        (stay?.result?.fault !== undefined || stay?.result?.digest !== pass.digest) &&
        `It passed ${shortDigest(pass.digest)}, which is not what it had looked at and accepted.`,
    },
  },
  {
    name: "one-answer",
    guarantee: "bound approval",
    on: {
      "review.answered": ({ review, digest }, { stay }) => {
        if (!stay?.review?.open || stay.id !== review)
          return "An answer was taken for a review that was not open.";
        return (
          stay.review.digest !== digest &&
          `The answer names ${shortDigest(digest)}, and the review showed ${shortDigest(stay.review.digest)}.`
        );
      },
      "guard.passed": ({ pass }, { stay }) => {
        if (stay?.node.kind !== "review") return false;
        const { approvedBy, digest, revision } = stay.review ?? {};
        const same = approvedBy === pass.by && digest === pass.digest && revision === pass.revision;
        return (
          !(approvedBy !== undefined && same) && "It passed with no approval of that digest and revision."
        );
      },
    },
  },
  {
    name: "approval-spent-once",
    guarantee: "bound approval",
    on: {
      "effect.intended": (_, { frame, stay }) => {
        const spent =
          stay?.node.kind === "effect" && stay.node.requires.find((guard) => frame.passes.get(guard)?.spent);
        return spent && `The approval of "${spent}" was already spent on another effect.`;
      },
    },
  },
  {
    name: "passes-are-earned",
    guarantee: "agents hold no authority",
    on: {
      "guard.passed": ({ pass }, { stay }) =>
        ((stay?.node.kind !== "validate" && stay?.node.kind !== "review") || stay.node.name !== pass.guard) &&
        `A pass of "${pass.guard}" came from something other than that guard.`,
      "effect.intended": ({ passes }, { frame }) => {
        const claimed = passes.find(({ guard, digest, by }) => {
          const given = frame.passes.get(guard)?.record;
          return given?.digest !== digest || given.by !== by;
        });
        return claimed && `It cites a pass that "${claimed.guard}" did not give in this run of the workflow.`;
      },
    },
  },
  {
    name: "tools-granted",
    guarantee: "agents hold no authority",
    on: {
      "node.entered": ({ node: name }, { trail, frame }) => {
        const node = frame.flow.nodes[trail.indexOf(frame.flow, name)];
        const tool = node && "tool" in node ? node.tool : undefined;
        if (tool === undefined) return false;
        return (
          [...upFrom(frame)]
            .flatMap(({ flow, opener }) => [
              flow.budget,
              opener && "budget" in opener.node ? opener.node.budget : undefined,
            ])
            .some((budget) => budget?.tools?.includes(tool) === false) &&
          `The tool "${tool}" ran outside an envelope that allows it.`
        );
      },
    },
  },
];
