import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import { shellWords } from "../../base/shell.js";
import { locateProgram } from "./find-program.js";
import { signalProcess } from "./processes.js";
import { stty } from "./terminal-input.js";

export interface Size {
  columns: number;
  rows: number;
}

const START_TIMEOUT_MS = 10_000;
const SCRIPT = process.platform === "linux" ? 'script -qec "$0" /dev/null' : 'script -q /dev/null /bin/sh -c "$0"';

/**
 * `script` must never see its input end, since it would then type Ctrl-D. So whichever side ends first kills the whole
 * group, also when this process was killed, and the program gets a hang-up. `cat` also turns Node's socket into the
 * pipe that macOS's `script` needs.
 */
const WRAPPER = `{ cat; kill -9 0; } | { ${SCRIPT}; echo $? >&2; kill -9 0; }`;

function sizeWords({ columns, rows }: Size): string[] {
  return ["cols", String(columns), "rows", String(rows)];
}

/** Takes the first line, and leaves the rest in the stream. */
async function firstLine(stream: Readable, signal: AbortSignal): Promise<string> {
  const bytes: number[] = [];
  while (bytes.at(-1) !== 0x0a) {
    const byte: Buffer | null = stream.read(1);
    if (byte) bytes.push(...byte);
    else await once(stream, "readable", { signal });
  }
  return Buffer.from(bytes).toString().trim();
}

/** A program on a terminal of its own. Node can open one only with a native module, so the system's `script` does. */
export class PseudoTerminal {
  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    /** The program's. */
    readonly pid: number,
    private readonly tty: string,
    /** Whether the program ended by itself with status 0. It settles once `output` has been read to its end. */
    readonly succeeded: Promise<boolean>,
  ) {}

  static async open(argv: string[], env: NodeJS.ProcessEnv, size: Size): Promise<PseudoTerminal> {
    if (!locateProgram("script", "/", env.PATH ?? "")) {
      const hint = "Install it on the seat's host: it is in bsdutils, util-linux-script or util-linux-misc.";
      throw new RigError("program_not_found", "A terminal needs util-linux's `script`, which is not installed.", hint);
    }
    // The program starts once the line has been read, since it may discard the terminal's unread output, as tmux does.
    const command = `stty raw -echo opost ${sizeWords(size).join(" ")}; echo $$ $(tty); read _; exec ${shellWords(argv)}`;
    const options = { env: { ...env, SHELL: "/bin/sh" }, cwd: "/", detached: true };
    const child = spawn("/bin/sh", ["-c", WRAPPER, command], options);
    child.stdin.on("error", () => {});
    let status = "";
    child.stderr.on("data", (chunk) => (status += chunk));
    const ended = new AbortController();
    const timer = setTimeout(() => ended.abort(), START_TIMEOUT_MS);
    const succeeded = new Promise<boolean>((resolve) => child.on("close", () => resolve(status === "0\n")));
    child.on("error", (error) => (status = error.message)).on("close", () => ended.abort());
    const line = await firstLine(child.stdout, ended.signal).catch(() => "");
    clearTimeout(timer);
    const [, pid, tty] = /^(\d+) (\/dev\/\S+)$/.exec(line) ?? [];
    const terminal = new PseudoTerminal(child, Number(pid), tty ?? "", succeeded);
    if (tty) {
      child.stdin.write("\n");
      return terminal;
    }
    terminal.close();
    const message = `\`script\` could not open a terminal. ${line || status.split("\n")[0]}`.trim();
    throw new RigError("program_not_found", message, "Try `script /dev/null` on the seat's host.");
  }

  /** While it is not read, the program's writes block. */
  get output(): Readable {
    return this.child.stdout;
  }

  /** Resolves once there is room for more. */
  write(keys: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.child.stdin.write(keys, () => resolve()));
  }

  async resize(size: Size): Promise<void> {
    await stty(this.tty, ...sizeWords(size));
  }

  /** Whoever reads `output` gets the `reason`. */
  close(reason?: Error): void {
    const { pid, exitCode, signalCode, stdout } = this.child;
    if (pid !== undefined && exitCode === null && signalCode === null) signalProcess(-pid, "SIGKILL");
    stdout.destroy(reason);
  }
}
