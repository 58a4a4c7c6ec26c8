import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { RigError, systemCode } from "../../api/errors.js";
import { connectionProblem, silenceProblem, type TmuxUnresponsive } from "./health.js";
import { type Command, commandList } from "./quote.js";

/** tmux ran the request up to a command that it refused. Any other rejection leaves open what was run. */
export class TmuxRefusal extends Error {}

export const NODE_SESSION = /^_node-[0-9a-f]{8}$/;

const SILENCE_CHECK_MS = 1000;
const CLOSE_MS = 2000;

export interface ConnectionEvents {
  notification(line: string): void;
  /** tmux has spoken again, after its silence had failed requests. */
  recovered(): void;
}

interface Request {
  lines: string[];
  refusal?: string;
  resolve(lines: string[]): void;
  reject(error: Error): void;
}

/**
 * One control-mode client. Requests are pipelined and answered in order. If tmux falls silent they are rejected, but the
 * client stays: what is asked after a recovery is then answered after whatever was still on its way.
 */
export class Connection {
  /** The session that this client is attached to. Only windows linked into it report their output. */
  readonly session = `_node-${randomUUID().slice(0, 8)}`;
  readonly closed: Promise<void>;
  /** Set while tmux is silent. Requests then fail at once, and are not sent. */
  problem?: TmuxUnresponsive;
  private readonly child: ChildProcessWithoutNullStreams;
  /** A list answers with as many blocks as it ran commands, so each request is followed by one that prints this. */
  private readonly endMark = randomUUID();
  private readonly requests: Request[] = [];
  private block?: { id: string; lines: string[] };
  private failure?: Error;
  private complaint = "";
  private heardAnything = false;
  /** Checks are counted, not timed, so that a node which was itself held up or asleep does not blame tmux. */
  private silentChecks = 0;
  private silenceCheck?: NodeJS.Timeout;

  constructor(
    private readonly program: string,
    private readonly socket: string,
    private readonly events: ConnectionEvents,
  ) {
    // A server hands its first client's environment to every pane, so this client has next to none.
    const args = ["-S", socket, "-f", "/dev/null", "-u", "-C", "new-session", "-s", this.session, "cat", "-"];
    this.child = spawn(program, args, { env: { PATH: process.env.PATH }, cwd: "/", detached: true });
    endWithUs(this.child);
    // tmux may run what it reads here before the command above, so nothing is sent until the session exists.
    this.child.stdin.cork();
    // Not readline: on newer Nodes it also breaks at U+2028, which would let a pane's text pass for tmux's own lines.
    let partial = "";
    this.child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (partial + chunk).split("\n");
      partial = lines.pop() ?? "";
      const recovered = this.problem !== undefined;
      this.problem = undefined;
      this.heardAnything = true;
      this.silentChecks = 0;
      for (const line of lines) this.read(line);
      if (recovered) events.recovered();
    });
    this.child.stderr.on("data", (chunk) => (this.complaint += chunk));
    this.child.stdin.on("error", () => this.child.kill());
    this.child.on("error", (error) => {
      this.failure =
        systemCode(error) === "ENOENT"
          ? new RigError("program_not_found", "tmux is not installed.", "Install tmux 3.2 or later; see `rig doctor`.")
          : error;
    });
    this.closed = new Promise((resolve) => {
      this.child.on("close", () => {
        this.failure ??= new Error(`The connection to tmux ended. ${this.complaint}`.trim());
        for (const request of this.requests.splice(0)) request.reject(this.failure);
        resolve();
      });
    });
    // The server holds the other ends of these pipes, so they outlast a client that was killed.
    this.child.on("exit", (_code, signal) => {
      if (signal) for (const stream of this.child.stdio) stream?.destroy();
    });
  }

  /** Runs `commands` as one list and gives the lines they printed. With none, it only waits for an answer. */
  run(commands: readonly Command[]): Promise<string[]> {
    return new Promise((resolve, reject) => {
      if (this.failure ?? this.problem) return reject(this.failure ?? this.problem);
      if (this.requests.length === 0) this.silentChecks = 0;
      this.checkSilenceSoon();
      const { stdin } = this.child;
      const text = `${commands.length > 0 ? `${commandList(commands)}\n` : ""}display-message -p ${this.endMark}\n`;
      this.requests.push({ lines: [], resolve, reject });
      if (!stdin.writableCorked) {
        stdin.cork();
        process.nextTick(() => stdin.uncork());
      }
      stdin.write(text);
    });
  }

  close(): Promise<void> {
    this.child.stdin.end();
    const deadline = setTimeout(() => this.child.kill("SIGKILL"), this.problem ? 0 : CLOSE_MS);
    return this.closed.finally(() => clearTimeout(deadline));
  }

  private checkSilenceSoon(): void {
    this.silenceCheck ??= setTimeout(async () => {
      const problem = await this.checkSilence();
      this.silenceCheck = undefined;
      // tmux may have spoken during the check.
      if (problem && this.silentChecks > 0) {
        this.problem = problem;
        // They stay in the list, where their late answers are matched.
        for (const request of this.requests) request.reject(problem);
      } else if (this.requests.length > 0) this.checkSilenceSoon();
    }, SILENCE_CHECK_MS).unref();
  }

  private async checkSilence(): Promise<TmuxUnresponsive | undefined> {
    if (this.requests.length === 0) return undefined;
    const checks = ++this.silentChecks;
    if (checks > 1) return silenceProblem(this.socket, checks * SILENCE_CHECK_MS);
    // The first check may come just after a request. Only a client that has never been answered has waited for it all.
    if (this.heardAnything || this.program !== "tmux") return undefined;
    return connectionProblem(this.socket).catch(() => undefined);
  }

  private read(line: string): void {
    const { block } = this;
    if (!block) {
      if (line.startsWith("%begin ")) this.block = { id: line.slice("%begin ".length), lines: [] };
      else if (line.startsWith("%session-changed ")) this.child.stdin.uncork();
      else this.events.notification(line);
    } else if (line === `%end ${block.id}` || line === `%error ${block.id}`) {
      this.block = undefined;
      const failed = line.startsWith("%error");
      // The last field is 0 for what we did not ask on this connection: hooks, and the attach itself.
      if (block.id.endsWith(" 1")) this.answer(block.lines, failed);
      else if (failed) this.complaint = block.lines.join(" ");
    } else {
      block.lines.push(line);
    }
  }

  private answer(lines: string[], failed: boolean): void {
    const request = this.requests[0];
    if (!request) return;
    if (failed) request.refusal = lines.join(" ");
    else if (lines[0] !== this.endMark) request.lines = request.lines.concat(lines);
    else {
      this.requests.shift();
      if (request.refusal === undefined) request.resolve(request.lines);
      else request.reject(new TmuxRefusal(`tmux: ${request.refusal}`));
    }
  }
}

/**
 * A control client whose reader is killed waits for good to write its last output, and a server that is then told to
 * exit waits for that client and refuses all others. So a shell that sees our end of a pipe close kills the client.
 */
function endWithUs(client: ChildProcessWithoutNullStreams): void {
  if (client.pid === undefined) return;
  const guard = spawn("/bin/sh", ["-c", 'read _ || kill -9 "$0"', String(client.pid)], {
    env: {},
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  guard.on("error", () => {}).stdin.on("error", () => {});
  client.once("exit", () => guard.stdin.end("\n"));
}
