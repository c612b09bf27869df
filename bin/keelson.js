#!/usr/bin/env node
import { main } from "../dist/cli/main.js";

// A workflow's open sockets or timers must not keep the command from ending.
process.exit(await main(process.argv.slice(2)));
