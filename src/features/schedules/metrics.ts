import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Store } from "../../platform/store/store.js";

const OUTCOMES = ["started", "skipped", "failed"];
const BY_EVENT = new Map(OUTCOMES.map((outcome) => [`schedule.${outcome}`, outcome]));

export function scheduleMetrics(make: Instruments, { store }: { store: Store }): void {
  const help = "Times that a schedule was due or run by hand.";
  const firings = make.counter({ name: "rig_schedule_firings_total", help, label: "outcome" }, OUTCOMES);
  store.on("commit", ({ emitted }) => {
    for (const { kind } of emitted) {
      const outcome = BY_EVENT.get(kind);
      if (outcome) firings.inc({ outcome });
    }
  });
}
