// Forking the node takes about 5 ms of its main thread, which is several times as long as a small git command runs.
// A shell forks in a tenth of a millisecond, so a few are kept to start such programs.
import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { shellWords } from "../../base/shell.js";
import { killGroup, startProcess, type Take } from "./supervise.js";
import { umaskIn } from "./umask.js";

export interface ShellCall {
  argv: readonly string[];
  env: NodeJS.ProcessEnv;
  input: string;
}

interface Listener {
  data(stream: Stream, chunk: Buffer): void;
  ended(): void;
}

type Stream = "stdout" | "stderr";

const MOST_IDLE = 4;
const MOST_CHARACTERS = 100_000;
/** Follows a program's output on each stream, with its status in three digits. */
const MARK = randomUUID();
const END_BYTES = MARK.length + 3;
/** Names that a shell refuses, or keeps for itself. */
const NOT_ASSIGNABLE = /^(E?UID|PPID|OPTIND|SHELLOPTS|BASHOPTS|BASH_VERSINFO)$|^\d|\W/;

const idle = new Set<Shell>();

class Shell {
  #listener: Listener | undefined;

  /** It ends with its input, and so with this process. */
  constructor(private readonly child: ChildProcess) {
    child.unref();
    for (const stream of child.stdio) if (stream instanceof Socket) stream.on("error", () => {}).unref();
    for (const name of ["stdout", "stderr"] as const)
      child[name]?.on("data", (chunk: Buffer) => (this.#listener ? this.#listener.data(name, chunk) : this.end()));
    child.on("exit", () => {
      this.#listener?.ended();
      this.end();
    });
  }

  run(script: string, io: Record<Stream, Take>, signal: AbortSignal): Promise<number | null> {
    const held = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
    let open = 2;
    let abort = (): void => {};
    const status = new Promise<number | null>((resolve, reject) => {
      const data = (stream: Stream, chunk: Buffer): void => {
        const bytes = Buffer.concat([held[stream], chunk]);
        held[stream] = bytes.subarray(-END_BYTES);
        try {
          if (bytes.length > END_BYTES) io[stream](bytes.subarray(0, -END_BYTES));
        } catch (error) {
          reject(error);
        }
        const end = held[stream].toString("latin1");
        if (end.length === END_BYTES && end.startsWith(MARK) && --open === 0) resolve(Number(end.slice(MARK.length)));
      };
      this.#listener = { data, ended: () => resolve(null) };
      abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort);
      signal.throwIfAborted();
      // The braces keep a shell from running half a line, if this process dies while it writes one.
      this.child.stdin?.write(`{ ${script}; set -- $?; printf '${MARK}%03d' $1; printf '${MARK}%03d' $1 >&2; }\n`);
    });
    return status.finally(() => {
      signal.removeEventListener("abort", abort);
      this.#listener = undefined;
      if (open === 0 && idle.size < MOST_IDLE) idle.add(this);
      else this.end();
    });
  }

  end(): void {
    idle.delete(this);
    if (this.child.exitCode === null && this.child.signalCode === null) killGroup(this.child.pid);
    for (const stream of this.child.stdio) stream?.destroy();
  }
}

/** The line for a shell that makes this call, if one can. Variables go in it, and not in any command line. */
export function scriptFor({ argv, env, input }: ShellCall): string | undefined {
  if (input.length > MOST_CHARACTERS) return undefined;
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined || NOT_ASSIGNABLE.test(name) ? [] : `export ${name}=${shellWords([value])}`,
  );
  const umask = umaskIn(env);
  const program = [umask && `umask ${umask}`, ...variables, `exec ${shellWords(argv)}`].filter(Boolean).join("; ");
  const script = input ? `printf %s ${shellWords([input])} | (${program})` : `(${program}) </dev/null`;
  return script.includes("\0") ? undefined : script;
}

/** Resolves to the status as a shell gives it, or to null if the shell was killed. An abort ends the program's group. */
export async function runInShell(
  script: string,
  io: Record<Stream, Take>,
  signal: AbortSignal,
): Promise<number | null> {
  const [waiting] = idle;
  if (waiting) idle.delete(waiting);
  const shell = waiting ?? new Shell(await startProcess(["/bin/sh"], { cwd: "/", env: {} }));
  return shell.run(script, io, signal);
}
