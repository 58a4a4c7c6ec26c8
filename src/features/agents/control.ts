import { systemClock } from "../../base/clock.js";
import { mutex } from "../../base/mutex.js";
import type { Pane } from "../../platform/tmux/pane.js";
import { lastPasted, paste } from "../../platform/tmux/paste.js";
import type { AgentControl, Signals } from "../seats/runtimes/signals.js";
import { type Command, commandLine, reachInbox } from "./inbox.js";
import type { AgentObserver } from "./observer.js";
import { changedAt, progressFile } from "./turns.js";

/** How long an agent has to react to a key or a command. */
const REACT_MS = 10_000;
const COMPACT_MS = 600_000;
/** An agent may be idle for a moment before it says that it has compacted. */
const REPORT_MS = 5000;

/** Watches an agent by its journal, and steers it through its inbox, or with keys if that takes no commands. */
export class JournalControl implements AgentControl {
  /** A second Escape, or a second `/compact`, would mean something else. */
  private readonly inTurn = mutex();
  private compacting?: Promise<boolean>;

  constructor(
    protected readonly pane: Pane,
    protected readonly observer: AgentObserver,
    protected readonly folder: string,
  ) {}

  async signals(): Promise<Signals> {
    const { turn, reset, retrying, takesCommands, conversation, launchedAt = 0 } = this.observer.report;
    const file = takesCommands ? progressFile(this.folder) : conversation?.file;
    // Of an agent that reports nothing at all, only the screen is known, and that moves while it hangs.
    const progressAt = Math.max(file ? changedAt(file) : systemClock.now(), turn?.at ?? 0, launchedAt);
    return { progressAt, turn, reset, retrying: retrying || undefined };
  }

  interrupt(): Promise<boolean> {
    return this.inTurn(() => this.endTurn());
  }

  compact(): Promise<boolean> {
    this.compacting ??= this.compactOnce().finally(() => (this.compacting = undefined));
    return this.compacting;
  }

  dismissLimit(): Promise<void> {
    return this.inTurn(() => this.closeLimitNotice());
  }

  /** Whether a dialog about a limit is open. It asks nothing that the node cannot answer, so it is no `needs_input`. */
  async showsLimitDialog(): Promise<boolean> {
    return false;
  }

  protected async closeLimitNotice(): Promise<void> {}

  protected async endTurn(): Promise<boolean> {
    const { observer } = this;
    const state = await observer.state();
    if (state === "idle") return true;
    // Escape at a question that the agent asks as it starts, such as whether to trust the folder, would end it.
    if (state !== "running" && observer.reportedState() !== "needs_input") return false;
    const before = (await this.signals()).turn?.at;
    const ended = async (): Promise<boolean> =>
      (await this.signals()).turn?.at !== before || (await observer.state()) === "idle";
    if (state === "needs_input" || !(await this.command("interrupt"))) await this.pane.press("Escape");
    // The dialog may have been all that the key closed.
    if (state === "needs_input") await this.command("interrupt");
    return this.within(REACT_MS, ended);
  }

  /** Whether `test` passes in time, and before the agent ends. */
  protected async within(timeoutMs: number, test: () => Promise<boolean>): Promise<boolean> {
    const attempt = async (): Promise<boolean | undefined> => this.pane.alive && ((await test()) || undefined);
    return (await this.observer.until(attempt, { timeoutMs, onScreen: true, signal: this.observer.closing })) ?? false;
  }

  private async compactOnce(): Promise<boolean> {
    const { observer } = this;
    if ((await observer.state()) !== "idle") return false;
    const before = observer.report.reset?.at;
    const compacted = async (): Promise<boolean> => observer.report.reset?.at !== before;
    if (!(await this.command("compact")) && !(await this.type("/compact"))) return false;
    await this.within(REACT_MS, async () => (await compacted()) || (await observer.state()) !== "idle");
    await this.within(COMPACT_MS, async () => (await observer.state()) === "idle");
    return this.within(REPORT_MS, compacted);
  }

  private async command(command: Command): Promise<boolean> {
    const { inbox, takesCommands } = this.observer.report;
    const socket = inbox && takesCommands ? await reachInbox(inbox) : undefined;
    socket?.end(commandLine(command));
    return socket !== undefined;
  }

  /** A person's draft is never typed over. */
  private async type(text: string): Promise<boolean> {
    const { pane, observer } = this;
    // The pane's receipt stays that of the last delivery.
    const pasted = async (): Promise<boolean> =>
      (await observer.stateForKeys()) === "idle" &&
      (await paste(pane, { key: await lastPasted(pane), text, avoidQuestions: true })) === "pasted";
    return this.within(REACT_MS, pasted);
  }
}
