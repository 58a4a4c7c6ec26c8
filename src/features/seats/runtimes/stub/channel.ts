import { Waiters } from "../../../../base/waiters.js";
import type { Pane } from "../../../../platform/tmux/pane.js";
import type { Delivery, DeliveryOutcome } from "../../directory.js";
import { PromptListener } from "../asking/listener.js";
import type { Prompt } from "../prompt.js";
import type { Activity } from "../runtime.js";
import type { AgentControl, Signals } from "../signals.js";
import { HOLD_REASONS, TypedChannel } from "../typed-channel.js";
import { CONTROL_KEYS, parseTitle, type StubReport } from "./protocol.js";

const OBEY_MS = 5000;

async function reportOf(pane: Pane): Promise<StubReport> {
  return parseTitle(await pane.expand("#{pane_title}"));
}

class StubControl implements AgentControl {
  constructor(private readonly pane: Pane) {}

  async signals(): Promise<Signals> {
    return (await reportOf(this.pane)).signals;
  }

  async interrupt(): Promise<boolean> {
    const { busy, signals: before } = await reportOf(this.pane);
    return !busy || this.press("interrupt", ({ busy, signals }) => !busy || signals.turn?.at !== before.turn?.at);
  }

  async compact(): Promise<boolean> {
    const { busy, signals: before } = await reportOf(this.pane);
    return !busy && this.press("compact", ({ signals }) => signals.reset?.at !== before.reset?.at);
  }

  async dismissLimit(): Promise<void> {
    await this.press("dismissLimit", ({ signals }) => !signals.turn?.continues);
  }

  private async press(key: keyof typeof CONTROL_KEYS, obeyed: (report: StubReport) => boolean): Promise<boolean> {
    const { pane } = this;
    const output = new Waiters();
    const unwatch = pane.watch(() => output.notifyAll());
    try {
      await pane.press(CONTROL_KEYS[key].name);
      const look = async (): Promise<true | undefined> => obeyed(await reportOf(pane)) || undefined;
      return (await output.until([""], OBEY_MS, undefined, look)) ?? false;
    } finally {
      unwatch();
    }
  }
}

export class StubChannel extends TypedChannel {
  readonly control: AgentControl;
  private readonly prompts?: PromptListener;
  private stateChanged?: (urgent?: boolean) => void;

  constructor(pane: Pane, changed: () => void, home: string, seat: string) {
    super(pane, changed, {
      ready: "paste",
      program: "stub",
      state: async () => ((await reportOf(pane)).busy ? "running" : "idle"),
    });
    this.control = new StubControl(pane);
    this.prompts = PromptListener.open(home, pane, seat, () => {
      this.stateChanged?.(true);
      changed();
    });
  }

  override async state(): Promise<Activity> {
    return (await this.prompt()) ? "needs_input" : super.state();
  }

  async prompt(): Promise<Prompt | undefined> {
    await this.prompts?.ready;
    return this.prompts?.current;
  }

  onStateChange(listener: (urgent?: boolean) => void): void {
    this.stateChanged = listener;
  }

  override async deliver(delivery: Delivery): Promise<DeliveryOutcome> {
    return (await this.prompt()) ? { status: "held", reason: HOLD_REASONS.question } : super.deliver(delivery);
  }

  override close(): void {
    this.prompts?.close();
    super.close();
  }
}
