import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import type { Alerts } from "./alerts.js";

export function alertMetrics(make: Instruments, { alerts }: { alerts: Alerts }): void {
  make.gauge({ name: "rig_alerts", help: "Open alerts of this host.", label: "code" }, () =>
    [...alerts.definitions.keys()].map((code): Reading => [code, alerts.open.count(code)]),
  );
}
