import { readFileSync } from "node:fs";
import { RigError } from "../../api/errors.js";
import { mutex } from "../../base/mutex.js";
import { TmuxRefusal } from "../../platform/tmux/connection.js";
import type { TmuxUnresponsive } from "../../platform/tmux/health.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { Delivery, DeliveryOutcome, SeatEntry } from "./directory.js";
import type { Prompt } from "./runtimes/prompt.js";
import type { Runtimes } from "./runtimes/registry.js";
import type { Activity, Channel } from "./runtimes/runtime.js";
import { questionPrompt } from "./runtimes/screen-prompts.js";
import type { AgentControl } from "./runtimes/signals.js";
import { HOLD_REASONS } from "./runtimes/typed-channel.js";
import { OCCASIONS, type SeatPlan, startupSteps } from "./spec/plan.js";
import { policyOf } from "./spec/supervision.js";

/** `exited` is a seat that should be running and is not. */
export type SessionStatus = "starting" | "running" | "exited" | "stopped";

export interface SeatObserver {
  /** The seat may have become able to take a delivery. */
  changed(seat: Seat): void;
  statusChanged(seat: Seat): void;
  /** Its activity may have changed, with no output to show it. */
  activityChanged(seat: Seat, urgent?: boolean): void;
  /** A person gave the seat's agent a prompt. */
  prompted(seat: Seat): void;
  failed(seat: Seat, error: unknown): void;
}

/** No message's key has a slash. */
const STARTUP_KEY = "startup/";

/** One seat through all its launches. */
export class Seat {
  pane?: Pane;
  /** Why this node has not been able to look for its pane. Until it has, the seat is taken to be still running. */
  unreachable?: TmuxUnresponsive;
  private channel?: Channel;
  /** What the rig's lifecycle is doing with it; while `up`, the pane decides the status. */
  private intent: "starting" | "up" | "stopped";
  private reported: SessionStatus;
  /** Startup steps still to be sent. They go before any message. */
  private startup: Delivery[] = [];
  private readonly inTurn = mutex();
  private lastBegun?: string;
  private described?: { plan: SeatPlan; entry: SeatEntry };

  constructor(
    public plan: SeatPlan,
    up: boolean,
    private readonly observer: SeatObserver,
    private readonly home: string,
    private readonly runtimes: Runtimes,
  ) {
    this.intent = up ? "up" : "stopped";
    this.reported = this.status;
  }

  get entry(): SeatEntry {
    // It is asked for several times an item, and a refusal is dear to make.
    if (this.described?.plan !== this.plan) this.described = { plan: this.plan, entry: this.describe() };
    return this.described.entry;
  }

  private describe(): SeatEntry {
    const { name, rig, pod, runtime, pool, inputSchema, outputSchema } = this.plan;
    const why = this.runtimes[this.plan.runtime].refusal?.(this.plan);
    const refusal = why && new RigError("seat_takes_no_messages", why.message, why.hint);
    return { name, rig, pod, runtime, pool, inputSchema, outputSchema, refusal, watched: policyOf(this.plan).watched };
  }

  get status(): SessionStatus {
    if (this.intent !== "up") return this.intent;
    return this.pane?.alive || this.unreachable ? "running" : "exited";
  }

  get blocker(): string | undefined {
    if (this.status === "stopped") return "the seat is stopped";
    if (this.status === "starting") return HOLD_REASONS.starting;
    if (this.status === "exited") return HOLD_REASONS.dead;
    if (this.unreachable) return HOLD_REASONS.frozen;
    return this.pane?.row.inMode ? HOLD_REASONS.mode : undefined;
  }

  /** Why an `exited` seat is not running. */
  get ending(): string {
    return this.pane?.ending ?? "is not running";
  }

  /** Nothing unless it is a running agent or stub. */
  get control(): AgentControl | undefined {
    return this.status === "running" ? this.channel?.control : undefined;
  }

  /** Asks the program. Others read the `SeatMonitor`, which knows when it is worth asking. */
  async activity(): Promise<Activity> {
    return this.status === "running" && this.channel ? this.channel.state() : "unknown";
  }

  /** What it asks, while its activity is `needs_input`. */
  async prompt(): Promise<Prompt | undefined> {
    const { channel, pane, plan } = this;
    return channel?.prompt ? channel.prompt() : pane && questionPrompt(pane, plan.name);
  }

  intend(intent: "starting" | "up" | "stopped"): void {
    this.intent = intent;
    if (intent !== "up") this.channel?.close();
    this.update();
  }

  /** Records whether tmux answered when it was asked for this seat's pane. */
  lookedFor(problem: TmuxUnresponsive | undefined): void {
    if (this.unreachable === problem) return;
    this.unreachable = problem;
    if (problem) this.reported = this.status;
    this.update();
  }

  /** Takes over a pane, newly opened or found running, whose label is the occasion of its launch. */
  occupy(pane: Pane): Promise<void> {
    const context = { home: this.home, prompted: () => this.observer.prompted(this) };
    const channel = this.runtimes[this.plan.runtime].connect(pane, this.plan, () => this.update(), context);
    this.pane = pane;
    this.channel = channel;
    channel.onStateChange?.((urgent) => this.observer.activityChanged(this, urgent));
    this.lastBegun = undefined;
    this.startup = [];
    pane.on("change", () => {
      if (!pane.alive) channel.close();
      if (this.pane === pane) this.update();
    });
    this.inTurn(() => this.loadStartup(pane, channel)).then(
      () => this.resumeStartup(),
      (error) => this.observer.failed(this, error),
    );
    // A seat that was running all along has no new status to report.
    if (pane.adopted) this.reported = this.status;
    this.intend("up");
    return channel.started;
  }

  deliver(delivery: Delivery): Promise<DeliveryOutcome> {
    return this.inTurn(async () => {
      const { refusal } = this.entry;
      if (refusal && !delivery.raw) return { status: "failed", reason: refusal.message };
      this.lastBegun = delivery.key;
      return (await this.sendStartup()) ?? this.send(delivery);
    });
  }

  async wasDelivered(key: string): Promise<"yes" | "no" | "unknown"> {
    const { pane, channel, plan } = this;
    const recorded = this.runtimes[plan.runtime].wasDelivered?.(this.home, plan, key);
    if (recorded) return recorded;
    if (this.unreachable) throw this.unreachable;
    // A pane opened since the attempt knows nothing of it.
    if (!pane || !channel || !(pane.adopted || this.lastBegun === key)) return "unknown";
    const last = await channel.receipt().catch((error) => {
      // After any other failure the pane can be asked again.
      if (error instanceof TmuxRefusal) return undefined;
      throw error;
    });
    if (last === undefined || pane.gone) return "unknown";
    return last === key ? "yes" : "no";
  }

  abandon(): void {
    this.channel?.abandon?.();
  }

  private async send(delivery: Delivery): Promise<DeliveryOutcome> {
    const { blocker, channel } = this;
    if (blocker || !channel) return { status: "held", reason: blocker ?? HOLD_REASONS.dead };
    return channel.deliver(delivery);
  }

  private async loadStartup(pane: Pane, channel: Channel): Promise<void> {
    const occasion = OCCASIONS.find((name) => name === pane.row.label);
    const steps = occasion ? startupSteps(this.plan, occasion) : [];
    if (steps.length === 0) return;
    // The pane says how far the last node got.
    const last = pane.adopted ? await channel.receipt() : "";
    if (last && !last.startsWith(STARTUP_KEY)) return;
    const done = Number(last.slice(STARTUP_KEY.length));
    this.startup = steps.slice(done).map((step, index) => {
      const text = step.type === "send_file" ? new TextDecoder().decode(readFileSync(step.path)).trimEnd() : step.value;
      return { key: `${STARTUP_KEY}${done + index + 1}`, shortId: "", text, raw: true };
    });
  }

  /** Gives the hold that stopped it, if any did. */
  private async sendStartup(): Promise<DeliveryOutcome | undefined> {
    const steps = this.startup;
    for (let step = steps.shift(); step; step = steps.shift()) {
      const outcome = await this.send(step);
      if (outcome.status === "failed")
        this.observer.failed(this, new Error(`A startup step failed: ${outcome.reason}`));
      if (outcome.status !== "held") continue;
      steps.unshift(step);
      return outcome;
    }
    return undefined;
  }

  private resumeStartup(): void {
    if (this.startup.length === 0) return;
    this.inTurn(() => this.sendStartup()).catch((error) => this.observer.failed(this, error));
  }

  private update(): void {
    if (this.status !== this.reported) {
      this.reported = this.status;
      this.observer.statusChanged(this);
    }
    this.resumeStartup();
    this.observer.changed(this);
  }
}
