import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { RigError, systemCode } from "../../api/errors.js";
import { withUmask } from "./umask.js";

export interface Exit {
  /** Null if a signal ended it. */
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** Gets a stream's data. If it throws, the program is ended. If it returns a promise, the program waits for that. */
export type Take = (chunk: Buffer) => unknown;

export interface Supervision {
  streams: Array<[Readable | null, Take]>;
  signal: AbortSignal;
  /** How long something left in the background may hold the streams of a program that has exited. */
  backgroundMs: number;
  /** Ends the program and what it has started. */
  end(): void | Promise<void>;
}

/** Starts a program in a session of its own. Rejects with `program_not_found`. */
export async function startProcess(
  [program, ...args]: readonly [string, ...string[]],
  options: { cwd?: string | undefined; env?: NodeJS.ProcessEnv | undefined; stdio?: StdioOptions },
): Promise<ChildProcess> {
  try {
    const child = withUmask(options.env ?? {}, () => spawn(program, args, { ...options, detached: true }));
    await once(child, "spawn");
    return child;
  } catch (error) {
    throw notStarted(program, systemCode(error));
  }
}

export function notStarted(program: string, code: string | undefined): RigError {
  const hint =
    code === "E2BIG"
      ? "An argument or a variable may hold about 100 KB."
      : "Check that it is installed, and that its folder exists.";
  return new RigError("program_not_found", `${program} could not be started (${code}).`, hint);
}

/** Reads a program's output until it has exited. After an abort it rejects with the reason, once `end` is done. */
export async function supervise(child: ChildProcess, { streams, signal, ...how }: Supervision): Promise<Exit> {
  let timer: NodeJS.Timeout | undefined;
  let abort = (): void => {};
  try {
    await new Promise<void>((resolve, reject) => {
      let open = 1;
      const closed = (): void => {
        if (--open === 0) resolve();
      };
      for (const [stream, take] of streams) {
        if (stream) open++;
        stream?.on("error", reject).on("end", closed);
        stream?.on("data", (chunk: Buffer) => {
          try {
            const taken = take(chunk);
            if (!(taken instanceof Promise) || timer) return;
            stream.pause();
            void taken.then(() => stream.resume());
          } catch (error) {
            stream.pause();
            reject(error);
          }
        });
      }
      abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort);
      signal.throwIfAborted();
      child.on("exit", () => {
        for (const [stream] of streams) stream?.resume();
        // The immediate lets what is already in the pipes be read, however late the timer is.
        timer = setTimeout(() => setImmediate(resolve), how.backgroundMs);
        closed();
      });
    });
    return { code: child.exitCode, signal: child.signalCode };
  } catch (error) {
    await how.end();
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    for (const stream of [...child.stdio, ...streams.map(([stream]) => stream)]) stream?.destroy();
  }
}

export function killGroup(leader: number | undefined): void {
  try {
    if (leader) process.kill(-leader, "SIGKILL");
  } catch {
    // The whole group has ended already.
  }
}
