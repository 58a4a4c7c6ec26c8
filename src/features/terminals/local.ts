import { RigError } from "../../api/errors.js";
import type { TerminalRequest, TerminalSize } from "../../api/gen/rigmesh/v1/terminals.js";
import { LIMITS } from "../../api/limits.js";
import { PseudoTerminal, type Size } from "../../platform/process/pseudo-terminal.js";
import { clientFor } from "../../platform/tmux/health.js";
import { knownTerminalType } from "../../platform/tmux/terminal-type.js";
import type { Seats } from "../seats/seats.js";
import { withBoundedBacklog } from "./backlog.js";
import type { Inputs, Screen } from "./terminal.js";

/** A terminal that does not know its size says 0. */
function usableSize(size: TerminalSize | undefined): Size {
  const within = (cells: number): number => Math.min(cells, LIMITS.terminalCells);
  return { columns: within(size?.columns || 80), rows: within(size?.rows || 24) };
}

/** tmux asks a new terminal what it is, and after 1 s (5 from tmux 3.3 on) takes the reply for keys and types them. */
const REPLY_MS = 800;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are escape sequences.
const REPLIES = /\x1b\[[?>][\d;]*c|\x1bP>\|[ -~]*\x1b\\/g;

function withoutReplies(keys: Buffer): Buffer {
  return Buffer.from(keys.toString("latin1").replace(REPLIES, ""), "latin1");
}

async function feed(terminal: PseudoTerminal, inputs: Inputs): Promise<void> {
  const lateAt = performance.now() + REPLY_MS;
  for await (const { keys, size } of inputs) {
    if (size) await terminal.resize(usableSize(size));
    if (keys.length > 0) await terminal.write(performance.now() < lateAt ? keys : withoutReplies(keys));
  }
}

/**
 * Terminals on this host's seats. Each is an ordinary tmux client, so all that holds for a person at this machine
 * holds for its viewer.
 */
export class LocalTerminals {
  readonly #open = new Set<PseudoTerminal>();
  #count = 0;

  constructor(
    private readonly host: string,
    private readonly seats: Seats,
  ) {}

  /** `signal` closes it at once, also while nobody reads the screen, and its reason is thrown. */
  async *open(request: TerminalRequest, inputs: Inputs, signal: AbortSignal): Screen {
    let terminal: PseudoTerminal | undefined;
    const close = (): void => terminal?.close();
    signal.addEventListener("abort", close);
    try {
      if (++this.#count > LIMITS.terminalsPerHost) {
        const message = `${this.host} has ${LIMITS.terminalsPerHost} terminals open, which is the limit.`;
        throw new RigError("limit_exceeded", message, "Close one.");
      }
      terminal = await this.#start(request);
      this.#open.add(terminal);
      await this.#detachInsteadOfSuspending();
      signal.throwIfAborted();
      let left = false;
      const leave = (): void => {
        left = true;
        close();
      };
      feed(terminal, inputs).then(leave, leave);
      try {
        const { pid } = terminal;
        yield* withBoundedBacklog(terminal, () => this.#written(pid));
      } catch (error) {
        signal.throwIfAborted();
        if (!left) throw error;
      }
      if (left || (await terminal.succeeded)) return;
      const hint = `See \`rig ps --nodes --host ${this.host}\`, and attach again.`;
      throw new RigError("seat_not_running", `The connection to tmux on ${this.host} ended.`, hint);
    } finally {
      signal.removeEventListener("abort", close);
      this.#count--;
      close();
      if (terminal) this.#open.delete(terminal);
    }
  }

  async #start({ target, type, trueColor, size }: TerminalRequest): Promise<PseudoTerminal> {
    const { overview, tmux } = this.seats;
    const [, ...args] = (await overview.attach(target)).argv;
    const [program, TERM] = await Promise.all([clientFor(tmux.socket), knownTerminalType(type)]);
    const { PATH, HOME, TERMINFO, TERMINFO_DIRS } = process.env;
    const argv = [program, ...(trueColor ? ["-T", "RGB"] : []), ...args];
    return PseudoTerminal.open(argv, { PATH, HOME, TERMINFO, TERMINFO_DIRS, TERM }, usableSize(size));
  }

  async #written(pid: number): Promise<number> {
    const format = `#{?#{==:#{client_pid},${pid}},#{client_written},}`;
    return Number((await this.seats.tmux.run(["list-clients", "-F", format])).join(""));
  }

  /** These clients have no shell from which to be resumed, so `Ctrl-b Ctrl-z` would hang them. */
  async #detachInsteadOfSuspending(): Promise<void> {
    const ours = `#{m/r:^(${[...this.#open].map(({ pid }) => pid).join("|")})$,#{client_pid}}`;
    await this.seats.tmux.run(["bind-key", "C-z", [["if-shell", "-F", ours, "detach-client", "suspend-client"]]]);
  }
}
