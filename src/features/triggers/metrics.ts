import type { Instruments } from "../../platform/metrics/instruments.js";
import { HOOK_STATUSES, type HookEndpoint } from "./endpoint.js";

export function triggerMetrics(make: Instruments, { hooks }: { hooks: HookEndpoint }): void {
  const help = "Requests to /hooks, by the HTTP status of their answer.";
  const answers = make.counter({ name: "rig_webhooks_total", help, label: "status" }, HOOK_STATUSES);
  hooks.onAnswer = (status) => answers.inc({ status });
}
