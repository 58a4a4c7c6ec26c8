import { getHeapStatistics } from "node:v8";

const CHECK_MS = 5000;
const IDLE_UTILIZATION = 0.01;
const GROWTH_BYTES = 8 * 1024 * 1024;
/** Collecting a larger heap would hold up the next caller for too long. */
const LARGEST_HEAP_BYTES = 64 * 1024 * 1024;

/** Only the inspector can ask for the kind of collection that also shrinks the heap. A Node may be built without it. */
async function collect(): Promise<void> {
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  // Disconnecting from within the inspector's own callback would hang.
  setImmediate(() => session.disconnect());
}

/** Gives this thread's garbage back to the system once work has stopped. V8 may leave an idle heap as it is for good. */
export function collectWhenIdle(): void {
  let last = performance.eventLoopUtilization();
  let settledBytes = 0;
  setInterval(async () => {
    const { utilization } = performance.eventLoopUtilization(last);
    last = performance.eventLoopUtilization();
    const { total_heap_size: total, used_heap_size: used } = getHeapStatistics();
    settledBytes = Math.min(settledBytes, total);
    if (utilization > IDLE_UTILIZATION || total < settledBytes + GROWTH_BYTES || used > LARGEST_HEAP_BYTES) return;
    await collect().catch(() => {});
    settledBytes = getHeapStatistics().total_heap_size;
  }, CHECK_MS).unref();
}
