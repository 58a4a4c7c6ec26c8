import type { Instruments } from "../../platform/metrics/instruments.js";
import { lastTransition } from "../queue/item.js";
import type { Queue } from "../queue/queue.js";
import type { ItemRow } from "../queue/tables.js";
import type { Workers } from "./workers.js";

const OUTCOMES = ["done", "failed", "lost", "withdrawn"] as const;
const SECONDS = [0.01, 0.1, 1, 10, 60, 600, 3600];

function outcomeOf(item: ItemRow): (typeof OUTCOMES)[number] {
  if (lastTransition(item)?.verb === "retry") return "lost";
  return item.state === "done" || item.state === "failed" ? item.state : "withdrawn";
}

export function workerMetrics(make: Instruments, { workers, queue }: { workers: Workers; queue: Queue }): void {
  make.gauge({ name: "rig_worker_claims", help: "Items that workers have in hand." }, () => workers.leases.size);
  const attempts = make.counter(
    { name: "rig_worker_attempts_total", help: "Workers' attempts at items, by how they ended.", label: "outcome" },
    OUTCOMES,
  );
  const seconds = make.histogram(
    { name: "rig_worker_attempt_seconds", help: "Time from a worker's claim to the end of that attempt." },
    SECONDS,
  );
  queue.itemStore.onChange.push((tx, changes) =>
    tx.afterCommit(() => {
      for (const { before, after } of changes) {
        if (!before?.holder || before.state !== "in-progress" || after.state === "in-progress") continue;
        attempts.inc({ outcome: outcomeOf(after) });
        seconds.observe((tx.now - (before.claimedAt ?? tx.now)) / 1000);
      }
    }),
  );
}
