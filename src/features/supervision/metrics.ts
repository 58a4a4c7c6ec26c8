import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Store } from "../../platform/store/store.js";

const PREFIX = "supervision.";
const ACTIONS = ["restarted", "prompted", "reminded", "compacted", "paused", "moved", "returned"];

export function supervisionMetrics(make: Instruments, { store }: { store: Store }): void {
  const actions = make.counter(
    { name: "rig_supervision_actions_total", help: "What the node did for seats by itself.", label: "action" },
    ACTIONS,
  );
  store.on("commit", ({ emitted }) => {
    for (const { kind } of emitted) if (kind.startsWith(PREFIX)) actions.inc({ action: kind.slice(PREFIX.length) });
  });
}
