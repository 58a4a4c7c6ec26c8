import { VERSION } from "../../base/version.js";
import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Parts } from "../parts.js";

/** Not prom-client's default metrics: its event-loop monitor would wake an idle node a hundred times a second. */
export function processMetrics(make: Instruments, { declared }: Parts): void {
  make.gauge({ name: "rig_build_info", help: "Always 1; the label has the version.", label: "version" }, () => [
    [VERSION, 1],
  ]);
  make.gauge(
    { name: "rig_process_start_time_seconds", help: "When the node started, in Unix time." },
    () => performance.timeOrigin / 1000,
  );
  make.gauge({ name: "rig_process_resident_memory_bytes", help: "The node's resident memory." }, () =>
    process.memoryUsage.rss(),
  );
  make.gauge(
    { name: "rig_process_heap_used_bytes", help: "The JavaScript heap in use." },
    () => process.memoryUsage().heapUsed,
  );
  make.total({ name: "rig_process_cpu_seconds_total", help: "The node's user and system CPU time." }, () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  make.gauge(
    { name: "rig_declarations_pending", help: "Declared peers and rigs that are still being tried." },
    () => declared.pending().length,
  );
}
