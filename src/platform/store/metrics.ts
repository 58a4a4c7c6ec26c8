import type { Instruments } from "../metrics/instruments.js";
import type { Store } from "./store.js";

export function storeMetrics(make: Instruments, { store }: { store: Store }): void {
  make.gauge({ name: "rig_database_up", help: "Whether the node can reach its database." }, () =>
    Number(store.available),
  );
  const commits = make.histogram({ name: "rig_commit_duration_seconds", help: "Time of one group commit." });
  store.on("commit", ({ durationMs }) => commits.observe(durationMs / 1000));
}
