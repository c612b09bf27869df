#!/usr/bin/env node
import module from "node:module";

// From Node 22 on. It serves only what is loaded after it.
module.enableCompileCache?.();
const { main } = await import("../dist/cli/main.js");

// A workflow's open sockets or timers must not keep the command from ending.
process.exit(await main(process.argv.slice(2)));
