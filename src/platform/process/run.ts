import { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import { formatBytes, MIB } from "../../api/limits.js";
import { runInShell, scriptFor } from "./shell-pool.js";
import { killGroup, notStarted, startProcess, supervise, type Take } from "./supervise.js";

export interface RunOptions {
  /** Every call to another program has a deadline. */
  timeoutMs: number;
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  /** If a stream fails, the program is ended and the call rejects with that error. */
  input?: string | Buffer | Readable | undefined;
  /** Of stdout and stderr together. */
  maxBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /**
   * The program needs no `cwd`, leaves nothing running that could print, and never exits with 127, or with 130 or more.
   * It can then be started by a shell, which is much faster.
   */
  plain?: boolean | undefined;
}

export interface Finished<Output = string> {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: Output;
  stderr: string;
}

const BACKGROUND_MS = 200;
/** A shell's statuses. Git's own for bad usage is 129. */
const [NOT_FOUND, FIRST_SIGNAL] = [127, 130];

/**
 * Runs a program to its end, and resolves whatever its exit code. If it cannot start, passes its deadline or prints too
 * much, this ends its process group and rejects with `program_not_found`, `timeout` or `limit_exceeded`.
 */
export async function runProcess(argv: readonly [string, ...string[]], options: RunOptions): Promise<Finished> {
  const finished = await runProcessForBytes(argv, options);
  return { ...finished, stdout: finished.stdout.toString() };
}

export async function runProcessForBytes(
  argv: readonly [string, ...string[]],
  options: RunOptions,
): Promise<Finished<Buffer>> {
  const [program] = argv;
  const { timeoutMs, maxBytes = 256 * MIB, signal } = options;
  signal?.throwIfAborted();
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal?.reason);
  const timeout = setTimeout(() => {
    const message = `${program} did not finish within ${timeoutMs / 1000} s, and was ended.`;
    stop.abort(new RigError("timeout", message, "Run it by hand to see what it waits for."));
  }, timeoutMs);
  signal?.addEventListener("abort", abort);

  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  let bytes = 0;
  const into = (chunks: Buffer[]) => (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      throw new RigError("limit_exceeded", `${program} printed over ${formatBytes(maxBytes)}.`, "Have it print less.");
    }
    chunks.push(chunk);
  };
  const output = { stdout: into(stdout), stderr: into(stderr) };
  const script = scriptOf(argv, options);
  try {
    const code = script
      ? exitCodeFrom(await runInShell(script, output, stop.signal), program)
      : await runDirectly(argv, options, { ...output, stop, exited: () => clearTimeout(timeout) });
    return { code, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() };
  } finally {
    clearTimeout(timeout);
    signal?.removeEventListener("abort", abort);
  }
}

function scriptOf(argv: readonly string[], { plain, env = process.env, input = "" }: RunOptions): string | undefined {
  return plain && typeof input === "string" ? scriptFor({ argv, env, input }) : undefined;
}

function exitCodeFrom(status: number | null, program: string): number | null {
  if (status === NOT_FOUND) throw notStarted(program, "ENOENT");
  return status !== null && status < FIRST_SIGNAL ? status : null;
}

async function runDirectly(
  argv: readonly [string, ...string[]],
  { cwd, env, input }: RunOptions,
  { stdout, stderr, stop, exited }: { stdout: Take; stderr: Take; stop: AbortController; exited(): void },
): Promise<number | null> {
  const child = await startProcess(argv, { cwd, env, stdio: "pipe" });
  child.on("exit", exited);
  // A program need not read its input.
  const stdin = child.stdin?.on("error", () => {});
  if (input instanceof Readable && stdin) input.on("error", (error) => stop.abort(error)).pipe(stdin);
  else stdin?.end(input);
  const { code } = await supervise(child, {
    streams: [
      [child.stdout, stdout],
      [child.stderr, stderr],
    ],
    signal: stop.signal,
    backgroundMs: BACKGROUND_MS,
    end: () => killGroup(child.pid),
  });
  return code;
}
