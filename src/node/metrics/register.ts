import { alertMetrics } from "../../features/alerts/metrics.js";
import { attachmentMetrics } from "../../features/attachments/metrics.js";
import { meshMetrics } from "../../features/hosts/metrics.js";
import { mergeMetrics } from "../../features/merges/metrics.js";
import { messageMetrics } from "../../features/messages/metrics.js";
import { moveMetrics } from "../../features/moves/metrics.js";
import { notifierMetrics } from "../../features/notifications/metrics.js";
import { queueMetrics } from "../../features/queue/metrics.js";
import { runMetrics } from "../../features/runs/metrics.js";
import { scheduleMetrics } from "../../features/schedules/metrics.js";
import { seatMetrics } from "../../features/seats/metrics.js";
import { supervisionMetrics } from "../../features/supervision/metrics.js";
import { triggerMetrics } from "../../features/triggers/metrics.js";
import { usageMetrics } from "../../features/usage/metrics.js";
import { workerMetrics } from "../../features/workers/metrics.js";
import { Instruments } from "../../platform/metrics/instruments.js";
import { storeMetrics } from "../../platform/store/metrics.js";
import type { Parts } from "../parts.js";
import type { CallObserver } from "../router.js";
import { callMetrics } from "./calls.js";
import { processMetrics } from "./process.js";

/** One file for each feature. A test holds docs/metrics.md to what these register. */
const FEATURES: Array<(make: Instruments, parts: Parts) => void> = [
  processMetrics,
  storeMetrics,
  alertMetrics,
  notifierMetrics,
  meshMetrics,
  seatMetrics,
  attachmentMetrics,
  messageMetrics,
  queueMetrics,
  workerMetrics,
  supervisionMetrics,
  runMetrics,
  mergeMetrics,
  moveMetrics,
  scheduleMetrics,
  triggerMetrics,
  usageMetrics,
];

export function registerMetrics(parts: Parts): CallObserver {
  const make = new Instruments(parts.metrics, parts.log);
  for (const register of FEATURES) register(make, parts);
  return callMetrics(make);
}
