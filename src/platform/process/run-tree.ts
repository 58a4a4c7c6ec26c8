import { once } from "node:events";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import type { Environment } from "../../api/environment.js";
import { endProcesses, LAUNCH_VARIABLE, markedCommand } from "./end-processes.js";
import { takePipe } from "./pipes.js";
import { scratchFile } from "./scratch.js";
import { type Exit, startProcess, supervise, type Take } from "./supervise.js";

/** A user's program, which may start any others. */
export interface Tree {
  argv: [string, ...string[]];
  cwd: string;
  env: Environment;
  /** Marks all its processes, so that a later node can end them too. */
  launchId: string;
  /** What it can read, by descriptor: 0, or from 3 up. */
  inputs: Map<number, string>;
}

export interface TreeIo {
  stdout: Take;
  stderr: Take;
  /** Carries the deadline. */
  signal: AbortSignal;
}

const BACKGROUND_MS = 2000;

/** Runs a program that can open `/dev/stdin`, `/dev/stdout` and `/dev/stderr`. An abort ends all that it started. */
export async function runTree({ argv, cwd, env, launchId, inputs }: Tree, io: TreeIo): Promise<Exit> {
  const stdio: Array<number | "pipe" | "ignore"> = ["ignore", "pipe", "pipe"];
  const readers: Socket[] = [];
  try {
    for (const descriptor of process.platform === "linux" ? [1, 2] : []) {
      const { read, write } = await takePipe();
      stdio[descriptor] = write;
      readers.push(new Socket({ fd: read, writable: false }));
    }
    for (const [descriptor, text] of inputs) stdio[descriptor] = scratchFile(Buffer.from(text));
    io.signal.throwIfAborted();
    const child = await startProcess(markedCommand(argv, launchId), {
      cwd,
      env: { ...env, [LAUNCH_VARIABLE]: launchId },
      stdio,
    });
    // While a writing end is open here, its reader never sees the end.
    closeAll(stdio);
    const [stdout = child.stdout, stderr = child.stderr] = readers;
    return await supervise(child, {
      streams: [
        [stdout, io.stdout],
        [stderr, io.stderr],
      ],
      signal: io.signal,
      backgroundMs: BACKGROUND_MS,
      end: async () => {
        // `endProcesses` spares what descends from this process, so the program at the top has to go first.
        if (child.pid && child.exitCode === null && child.signalCode === null) {
          process.kill(-child.pid, "SIGTERM");
          const kill = setTimeout(() => child.kill("SIGKILL"), 2000);
          await once(child, "exit");
          clearTimeout(kill);
        }
        await endProcesses([{ launchId, pid: child.pid }]);
      },
    });
  } finally {
    closeAll(stdio);
    for (const reader of readers) reader.destroy();
  }
}

function closeAll(stdio: unknown[]): void {
  for (const each of stdio.splice(0)) if (typeof each === "number") closeSync(each);
}
