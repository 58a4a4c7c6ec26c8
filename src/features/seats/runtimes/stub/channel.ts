import { Waiters } from "../../../../base/waiters.js";
import type { Pane } from "../../../../platform/tmux/pane.js";
import type { AgentControl, Signals } from "../signals.js";
import { TypedChannel } from "../typed-channel.js";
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
    const { id } = pane.row;
    const output = new Waiters();
    const unwatch = pane.watch(() => output.notifyAll());
    try {
      await pane.host.run(["copy-mode", "-q", "-t", id], ["send-keys", "-t", id, CONTROL_KEYS[key].name]);
      const look = async (): Promise<true | undefined> => obeyed(await reportOf(pane)) || undefined;
      return (await output.until([""], OBEY_MS, undefined, look)) ?? false;
    } finally {
      unwatch();
    }
  }
}

export class StubChannel extends TypedChannel {
  readonly control: AgentControl;

  constructor(pane: Pane, changed: () => void) {
    super(pane, changed, {
      ready: "paste",
      program: "stub",
      state: async () => ((await reportOf(pane)).busy ? "running" : "idle"),
    });
    this.control = new StubControl(pane);
  }
}
