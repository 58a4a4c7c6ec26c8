import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { RigError, systemCode } from "../../api/errors.js";
import { type Command, commandList } from "./quote.js";

/** tmux ran the request up to a command that it refused. Any other rejection leaves open what was run. */
export class TmuxRefusal extends Error {}

export const NODE_SESSION = /^_node-[0-9a-f]{8}$/;

interface Request {
  lines: string[];
  refusal?: string;
  resolve(lines: string[]): void;
  reject(error: Error): void;
}

/** One control-mode client. Requests are pipelined and answered in order. */
export class Connection {
  /** The session that this client is attached to. Only windows linked into it report their output. */
  readonly session = `_node-${randomUUID().slice(0, 8)}`;
  readonly closed: Promise<void>;
  private readonly child: ChildProcessWithoutNullStreams;
  /** A list answers with as many blocks as it ran commands, so each request is followed by one that prints this. */
  private readonly endMark = randomUUID();
  private readonly requests: Request[] = [];
  private block?: { id: string; lines: string[] };
  private failure?: Error;
  private complaint = "";

  constructor(
    socket: string,
    private readonly onNotification: (line: string) => void,
  ) {
    // A server hands its first client's environment to every pane, so this client has next to none.
    const args = ["-S", socket, "-f", "/dev/null", "-u", "-C", "new-session", "-s", this.session, "cat", "-"];
    this.child = spawn("tmux", args, { env: { PATH: process.env.PATH }, cwd: "/", detached: true });
    endWithUs(this.child);
    // tmux may run what it reads here before the command above, so nothing is sent until the session exists.
    this.child.stdin.cork();
    // Not readline: on newer Nodes it also breaks at U+2028, which would let a pane's text pass for tmux's own lines.
    let partial = "";
    this.child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (partial + chunk).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) this.read(line);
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
      if (signal) this.child.stdout.destroy();
    });
  }

  /** Runs `commands` as one list and gives the lines they printed. */
  run(commands: readonly Command[]): Promise<string[]> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      const { stdin } = this.child;
      const text = `${commandList(commands)}\ndisplay-message -p ${this.endMark}\n`;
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
    return this.closed;
  }

  private read(line: string): void {
    const { block } = this;
    if (!block) {
      if (line.startsWith("%begin ")) this.block = { id: line.slice("%begin ".length), lines: [] };
      else if (line.startsWith("%session-changed ")) this.child.stdin.uncork();
      else this.onNotification(line);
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
