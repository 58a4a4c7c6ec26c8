import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import type { Notifications } from "./notifications.js";

export function notifierMetrics(make: Instruments, { notifications }: { notifications: Notifications }): void {
  make.gauge({ name: "rig_notifier_up", help: "1 unless it cannot send, or hear answers.", label: "notifier" }, () =>
    [...notifications.running].map(([name, { problem }]): Reading => [name, problem ? 0 : 1]),
  );
}
