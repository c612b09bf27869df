import { fork } from "node:child_process";

/** A seed takes under a second. This only keeps an endless loop from holding everything up. */
const PATIENCE_MS = 120_000;

/** Stands in for the name of a check when the process died or hung. */
export const CRASH = "crash";

/** Plays seeds in a process of its own, so that a crash or an endless loop costs one seed and names it. */
export class Player {
  #build;
  #child;
  #stderr = "";

  /** `build` is what `buildSimulator` gave. */
  constructor(build) {
    this.#build = build;
  }

  /** Gives a seed's outcome, even if the process did not survive it. Throws if the build does not load. */
  async play(seed) {
    if (!this.#child) await this.#start();
    this.#child.send(seed);
    const outcome = await this.#reply();
    return (
      outcome ?? { seed, runs: 0, counts: {}, problems: [{ check: CRASH, message: this.#stderr.trim() }] }
    );
  }

  close() {
    this.#child?.kill("SIGKILL");
  }

  async #start() {
    this.#stderr = "";
    this.#child = fork(new URL("simulate-worker.js", import.meta.url), [this.#build], {
      // Nearly all that a run allocates is garbage within its seed, and other cores have players of their own.
      execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=32", "--single-threaded-gc"],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#child.stderr.on("data", (text) => {
      this.#stderr += text;
    });
    if (!(await this.#reply())) throw new Error(`The simulator did not load.\n${this.#stderr}`);
  }

  /** The process's next message, or nothing if it dies first. */
  #reply() {
    const child = this.#child;
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#stderr += `No outcome came within ${PATIENCE_MS / 1000} s.\n`;
        this.close();
      }, PATIENCE_MS);
      const settle = (message) => {
        clearTimeout(timer);
        child.off("message", settle).off("close", died);
        resolve(message);
      };
      const died = (code, signal) => {
        this.#stderr += `The simulator's process ended with ${signal ?? `code ${code}`}.`;
        this.#child = undefined;
        settle();
      };
      child.on("message", settle).on("close", died);
    });
  }
}
