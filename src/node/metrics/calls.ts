import type { Instruments } from "../../platform/metrics/instruments.js";
import type { CallObserver } from "../router.js";

export function callMetrics(make: Instruments): CallObserver {
  const calls = make.histogram({ name: "rig_rpc_duration_seconds", help: "Time to answer a call.", label: "method" });
  const refusals = make.counter({
    name: "rig_refusals_total",
    help: "Calls that failed, by error code.",
    label: "code",
  });
  return (method, durationMs, failure) => {
    calls.observe({ method }, durationMs / 1000);
    if (failure) refusals.inc({ code: failure.code });
  };
}
