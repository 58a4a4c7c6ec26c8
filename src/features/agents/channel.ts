import type { Pane } from "../../platform/tmux/pane.js";
import { lastPasted, paste, pressEnter } from "../../platform/tmux/paste.js";
import type { Delivery, DeliveryOutcome } from "../seats/directory.js";
import type { Prompt } from "../seats/runtimes/prompt.js";
import type { Activity, Channel, ChannelContext } from "../seats/runtimes/runtime.js";
import { HOLD_REASONS } from "../seats/runtimes/typed-channel.js";
import { JournalControl } from "./control.js";
import { wasReceived } from "./conversation.js";
import { AgentDialogs } from "./dialogs.js";
import { inboxLine, reachInbox } from "./inbox.js";
import { type PostedMessage, type Report, record, sizeOf } from "./journal.js";
import { AgentObserver, type WaitOptions } from "./observer.js";
import { showsUnsent } from "./screen.js";

/** Why the agent would drop `text` at its inbox without a word. */
type WhyDropped = (text: string, report: Report) => Promise<string | undefined>;

/** Where one agent's channel differs from the others'. */
export interface ChannelOptions {
  whyDropped?: WhyDropped;
  /** It tells its model that nothing in its inbox is from the user, so what is from the user is typed. */
  typesUsersWords?: boolean;
  Control?: typeof JournalControl;
}

const START_MS = 60_000;
/** How long an idle agent has to confirm a message. */
const RECEIPT_MS = 15_000;
/** How long an agent has to leave `idle` after text was typed into it. */
const ACCEPT_MS = 1500;
const RECHECK_MS = 5000;

const HOLDS: Record<Exclude<Activity, "idle">, string> = {
  unknown: HOLD_REASONS.starting,
  needs_input: "the agent is showing a dialog",
  running: "the agent is busy",
};
const DELIVERED: DeliveryOutcome = { status: "delivered" };

/**
 * Delivers to a real agent. A message goes to its inbox, and counts as delivered once it is in the conversation: a busy
 * agent takes it in between two steps. Keys are typed only into an agent that is idle.
 */
export class AgentChannel implements Channel {
  readonly started: Promise<void>;
  readonly control: JournalControl;
  private readonly observer: AgentObserver;
  private readonly dialogs: AgentDialogs;
  private readonly abandoning = new AbortController();
  private holding = new AbortController();
  /** Raw text has no envelope, so without this its receipt would count as a person's prompt. */
  private typedRaw = false;

  constructor(
    private readonly pane: Pane,
    private readonly folder: string,
    private readonly changed: () => void,
    { home, prompted }: ChannelContext,
    private readonly options: ChannelOptions = {},
  ) {
    this.observer = new AgentObserver(pane, folder, (id) => {
      if (!id && !this.typedRaw) prompted();
      this.typedRaw = false;
    });
    this.control = new (options.Control ?? JournalControl)(pane, this.observer, folder);
    this.dialogs = new AgentDialogs(home, folder, pane, this.observer);
    this.started = this.waitWhile("unknown", START_MS);
  }

  async state(): Promise<Activity> {
    if (await this.dialogs.isAsking()) return "needs_input";
    return (await this.control.showsLimitDialog()) ? "idle" : this.observer.state();
  }

  prompt(): Promise<Prompt | undefined> {
    return this.dialogs.prompt();
  }

  onStateChange(listener: (urgent?: boolean) => void): void {
    this.observer.onChange = listener;
  }

  /** It may be called again with the same message, also by the next node: that never makes a second copy. */
  async deliver(delivery: Delivery): Promise<DeliveryOutcome> {
    const { handed, inbox, launch } = this.observer.report;
    if (handed?.key === delivery.key && (handed.fate !== "dropped" || wasReceived(handed))) return this.outcome();
    if (await this.control.showsLimitDialog()) await this.control.dismissLimit();
    const typed = delivery.raw || launch?.typed || (delivery.fromUser && this.options.typesUsersWords);
    if (typed || !inbox) return this.type(delivery);
    const dropped = await this.options.whyDropped?.(delivery.text, this.observer.report);
    if (dropped) return { status: "failed", reason: dropped };
    const reason = await this.holdReason(false);
    if (reason) return this.hold(reason, false);
    const socket = await reachInbox(inbox);
    if (!socket) return this.type(delivery);
    const file = this.observer.report.conversation?.file;
    const offset = file ? sizeOf(file) : 0;
    record(this.folder, { handed: { key: delivery.key, id: delivery.shortId, file, offset } });
    socket.end(inboxLine(delivery.text));
    return this.outcome();
  }

  receipt(): Promise<string> {
    return lastPasted(this.pane);
  }

  abandon(): void {
    this.abandoning.abort();
  }

  close(): void {
    this.holding.abort();
    this.observer.close();
  }

  private async holdReason(typed: boolean): Promise<string | undefined> {
    const state = await (typed ? this.observer.stateForKeys() : this.state());
    return state === "idle" || (state === "running" && !typed) ? undefined : HOLDS[state];
  }

  private async type({ key, text, raw }: Delivery): Promise<DeliveryOutcome> {
    const reason = await this.holdReason(true);
    if (reason) return this.hold(reason, true);
    this.typedRaw = raw && !text.startsWith("/");
    const result = await paste(this.pane, { key, text, avoidQuestions: true });
    if (result !== "pasted") {
      this.typedRaw = false;
      // The pane itself reports a death and the end of copy mode.
      if (result !== "dead" && result !== "mode") this.retryOnRedraw();
      return { status: "held", reason: HOLD_REASONS[result] };
    }
    // Older versions of Claude Code swallow an Enter that comes with a paste.
    const accepted =
      (await this.acceptsInput(text)) || ((await pressEnter(this.pane, key)) && (await this.acceptsInput(text)));
    if (accepted && (raw || this.pane.alive)) return DELIVERED;
    return { status: "unconfirmed", reason: "it was typed, and the agent did not take it up" };
  }

  /** Waits for the agent to start work, or the next text would be typed too early, perhaps into a dialog. */
  private async acceptsInput(text: string): Promise<boolean> {
    await this.waitWhile("idle", ACCEPT_MS);
    return (await this.state()) !== "idle" || !showsUnsent(await this.observer.screen(), text);
  }

  /** Waits for as long as the agent may still read the message that it was handed. */
  private async outcome(): Promise<DeliveryOutcome> {
    const { observer, pane } = this;
    const { signal } = this.abandoning;
    const handed = (): PostedMessage | undefined => observer.report.handed;
    const decided = (): boolean => !pane.alive || handed()?.fate !== undefined;
    const idle = (): boolean => observer.reportedState() === "idle";
    while (!decided()) {
      await observer.until(async () => decided() || idle() || undefined, { signal });
      const moved = await observer.until(async () => decided() || !idle() || undefined, {
        signal,
        timeoutMs: RECEIPT_MS,
      });
      if (signal.aborted) throw new Error("The node is stopping; the next one will wait for the agent's receipt.");
      if (!moved && (await observer.screenState()) !== "needs_input") break;
    }
    const last = handed();
    if (last && wasReceived(last)) return DELIVERED;
    if (last?.fate === "refused") return { status: "failed", reason: `the agent refused it (${last.reason})` };
    if (!pane.alive) return { status: "held", reason: HOLD_REASONS.dead };
    if (last?.fate === "dropped") return this.hold("the agent was interrupted before it read the message", false);
    return { status: "unconfirmed", reason: "the agent was handed the message, and gave no receipt" };
  }

  private hold(reason: string, typed: boolean): DeliveryOutcome {
    // An agent that says it is idle, or says nothing, shows only on its screen that the hold is over.
    const onScreen = typed || (this.observer.reportedState() ?? "idle") === "idle";
    this.retryWhen(async () => (await this.holdReason(typed)) !== reason, onScreen);
    return { status: "held", reason };
  }

  private retryOnRedraw(): void {
    const screen = (): Promise<string> => this.observer.screen().then(String);
    const before = screen();
    // The timeout covers a screen that changed before it was first read.
    this.retryWhen(async () => (await before) !== (await screen()), true, RECHECK_MS);
  }

  /** Calls `changed` once `test` passes. It cancels the wait of any earlier hold. */
  private retryWhen(test: () => Promise<boolean>, onScreen: boolean, timeoutMs?: number): void {
    this.holding.abort();
    if (this.observer.closing.aborted) return;
    this.holding = new AbortController();
    const { signal } = this.holding;
    void this.when(test, { onScreen, timeoutMs, signal }).then(() => signal.aborted || this.changed());
  }

  private waitWhile(state: Activity, timeoutMs: number): Promise<void> {
    const options = { onScreen: true, timeoutMs, signal: this.observer.closing };
    return this.when(async () => (await this.state()) !== state, options);
  }

  private async when(test: () => Promise<boolean>, options: WaitOptions): Promise<void> {
    await this.observer.until(async () => !this.pane.alive || (await test()) || undefined, options);
  }
}
