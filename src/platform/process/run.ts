import { spawn } from "node:child_process";
import { RigError, systemCode } from "../../api/errors.js";
import { formatBytes, MIB } from "../../api/limits.js";

export interface RunOptions {
  /** Every call to another program has a deadline. */
  timeoutMs: number;
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  input?: string | Buffer | undefined;
  /** Of stdout and stderr together. */
  maxBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface Finished {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** How long something left in the background may hold the pipes of a program that has exited. */
const LINGER_MS = 200;

/**
 * Runs a program to its end, and resolves whatever its exit code. If it cannot start, passes its deadline or prints too
 * much, this ends its process group and rejects with `program_not_found`, `timeout` or `limit_exceeded`.
 */
export function runProcess(argv: readonly [string, ...string[]], options: RunOptions): Promise<Finished> {
  const [program, ...args] = argv;
  const { timeoutMs, cwd, env, input, maxBytes = 256 * MIB, signal } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const child = spawn(program, args, { cwd, env, detached: true });
    const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    let bytes = 0;
    const release = (): void => {
      clearTimeout(timeout);
      signal?.removeEventListener("abort", abort);
      for (const stream of child.stdio) stream?.destroy();
    };
    const fail = (error: unknown): void => {
      release();
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // The whole group has ended already.
      }
      reject(error);
    };
    const finish = (): void => {
      release();
      const [stdout, stderr] = [Buffer.concat(output.stdout).toString(), Buffer.concat(output.stderr).toString()];
      resolve({ code: child.exitCode, stdout, stderr });
    };
    const abort = (): void => fail(signal?.reason);
    let timeout = setTimeout(() => {
      const message = `${program} did not finish within ${timeoutMs / 1000} s, and was ended.`;
      fail(new RigError("timeout", message, "Run it by hand to see what it waits for."));
    }, timeoutMs);
    signal?.addEventListener("abort", abort);
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes <= maxBytes) output[name].push(chunk);
        else
          fail(
            new RigError("limit_exceeded", `${program} printed over ${formatBytes(maxBytes)}.`, "Have it print less."),
          );
      });
    }
    // A program need not read its input.
    child.stdin?.on("error", () => {}).end(input);
    child.on("error", (error) => {
      const message = `${program} could not be started (${systemCode(error)}).`;
      fail(new RigError("program_not_found", message, "Check that it is installed, and that its folder exists."));
    });
    child.on("exit", () => {
      clearTimeout(timeout);
      // The immediate lets what is already in the pipes be read, however late the timer is.
      timeout = setTimeout(() => setImmediate(finish), LINGER_MS);
    });
    child.on("close", finish);
  });
}
