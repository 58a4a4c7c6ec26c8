import { constants, mkdirSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { systemCode } from "../../api/errors.js";
import type { ResidentWorker } from "../../api/work.js";
import { Lines } from "../../base/lines.js";
import { hasEnded, signalProcess } from "../../platform/process/processes.js";

const EXIT_CHECK_MS = 2000;

/** Open for both directions, so that neither the opening nor a write waits for the other end. */
function openFifo(path: string, readable: boolean): Socket {
  const fd = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  return new Socket({ fd, readable, writable: !readable }).on("error", () => {});
}

/** The supervisor's end of `PANE_SCRIPT`, the shell that stands in for a worker in its pane. */
export class PaneShell {
  readonly #stopping = new AbortController();
  /** Aborts when the shell has been told to end, or has gone. */
  readonly stopping = this.#stopping.signal;
  readonly #askers: Array<() => void> = [];
  // A killed shell says nothing, and macOS does not report the end of a FIFO.
  readonly #exitCheck = setInterval(() => signalProcess(this.pane.pid, 0) || this.stop(), EXIT_CHECK_MS);
  #input: Socket | undefined;
  #output: Socket | undefined;

  constructor(private readonly pane: ResidentWorker["pane"]) {}

  /** False if the pane has ended, or another supervisor has it: a node that dies just after handing it over does so twice. */
  async claim(): Promise<boolean> {
    const { pid, pipes } = this.pane;
    // Once this shell has gone, the folder may be that of the seat's next launch.
    if (hasEnded(pid)) return false;
    try {
      this.#input = openFifo(join(pipes, "in"), false);
      mkdirSync(join(pipes, "claimed"));
    } catch (error) {
      if (systemCode(error) === "EEXIST" || systemCode(error) === "ENOENT") return false;
      throw error;
    }
    const lines = new Lines(16, (line) => (line === "alive" ? this.#askers.shift()?.() : this.stop()));
    this.#output = openFifo(join(pipes, "out"), true).setEncoding("utf8");
    this.#output.on("data", (chunk: string) => lines.write(chunk));
    await this.ping();
    if (!hasEnded(pid)) rmSync(pipes, { recursive: true, force: true });
    return !this.stopping.aborted;
  }

  /** Once this resolves, `stopping` shows any signal that the shell was sent before the call. */
  ping(): Promise<void> {
    if (this.stopping.aborted) return Promise.resolve();
    this.#input?.write("\n");
    return new Promise((resolve) => this.#askers.push(resolve));
  }

  stop(): void {
    this.#stopping.abort();
    for (const answer of this.#askers.splice(0)) answer();
  }

  /** The shell exits, and with it the pane. */
  close(): void {
    clearInterval(this.#exitCheck);
    this.#input?.destroy();
    this.#output?.destroy();
  }
}
