// A part of src/ may import only the parts above it in this list.
const LAYERS = [
  "core/",
  "values/",
  "verify/",
  "ports/",
  "documents/",
  "graph/",
  "identity/",
  "retrieval/",
  "executor/",
  "runtime/",
  "stores/",
  "temporal/",
  "process/",
  "agent/",
  "mailboxes/",
  "telemetry/",
  "(create-runtime|index)\\.ts$",
  "patterns/",
  "advisor/",
  "eval/",
  "testing/",
  "api/",
  "client/",
  "server/",
  "cli/",
];

const oneOf = (parts) => `^src/(${parts.join("|")})`;
const forbid = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    forbid("no-cycles", {}, { circular: true }),
    forbid("no-unresolved", {}, { couldNotResolve: true }),
    forbid("every-folder-has-a-layer", { path: "^src/", pathNot: oneOf(LAYERS) }, {}),
    forbid("core-imports-nothing", { path: "^src/core/" }, { pathNot: "^src/core/" }),
    forbid(
      "stores-know-ports-alone",
      { path: "^src/stores/" },
      { path: oneOf(["graph/", "retrieval/", "executor/", "runtime/"]) },
    ),
    forbid(
      "verify-shares-no-logic-with-the-core",
      { path: "^src/verify/" },
      { path: "^src/core/", pathNot: "^src/core/error", dependencyTypesNot: ["type-only"] },
    ),
    forbid(
      "temporal-workflow-is-deterministic",
      { path: "^src/temporal/workflow/" },
      { pathNot: "^(src/(core/|temporal/(workflow/|protocol))|node_modules/@temporalio/workflow/)" },
    ),
    forbid("cli-and-server-never-reach-a-store", { path: "^src/(cli|server)/" }, { path: "^src/stores/" }),
    forbid(
      "patterns-use-the-public-api",
      { path: "^src/patterns/" },
      { path: "^src/", pathNot: "^src/(patterns/|(documents/)?index\\.ts$)" },
    ),
    forbid(
      "examples-use-the-public-api",
      { path: "^examples/" },
      { path: "^src/", pathNot: "^src/(documents/|patterns/|testing/)?index\\.ts$" },
    ),
    forbid(
      "the-console-speaks-through-the-client",
      { path: "^console/" },
      { path: "^src/(server|stores|cli)/" },
    ),
    ...LAYERS.slice(0, -1).map((layer, index) =>
      forbid("imports-point-upward", { path: oneOf([layer]) }, { path: oneOf(LAYERS.slice(index + 1)) }),
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
