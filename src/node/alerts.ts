import type { Log } from "../base/log.js";
import type { Alerts } from "../features/alerts/alerts.js";
import { defineGuardAlerts, defineMailAlerts } from "../features/messages/alerts.js";
import { type Send, sendOrAnswer } from "../features/messages/raw-answers.js";
import { defineHostAlerts } from "../features/outbox/alerts.js";
import type { Pipelines } from "../features/pipelines/pipelines.js";
import type { ItemStore } from "../features/queue/item-store.js";
import { heldItems } from "../features/queue/loop-alerts.js";
import { defineOrphanAlerts } from "../features/queue/orphan-alerts.js";
import { defineQuestionAlerts } from "../features/queue/question-alerts.js";
import type { Engine } from "../features/runs/engine.js";
import { defineFailureAlerts, type FailureAlerts } from "../features/runs/failure-alerts.js";
import { resumeRun } from "../features/runs/resume.js";
import { defineStepAlerts, type Resume } from "../features/runs/step-alerts.js";
import { SeatAlerts } from "../features/seats/alerts.js";
import type { Seats } from "../features/seats/seats.js";
import type { OnStop } from "./assemble.js";

interface Dependencies {
  alerts: Alerts;
  log: Log;
  seats: Seats;
  itemStore: ItemStore;
  engine: Engine;
  pipelines: Pipelines;
}

/** Has each feature define its codes. */
export function defineAlerts(parts: Dependencies, onStop: OnStop): { failures: FailureAlerts; send: Send } {
  const { alerts, log, seats, itemStore, engine, pipelines } = parts;
  const resume: Resume = (options) => pipelines.unlessReplaced(options.id, () => resumeRun(engine, options));
  const seatAlerts = new SeatAlerts(alerts, seats, log);
  onStop(() => seatAlerts.stop());
  defineMailAlerts(alerts, itemStore.messages);
  defineGuardAlerts(alerts, itemStore.messages, heldItems(alerts, itemStore));
  defineQuestionAlerts(alerts, itemStore);
  defineOrphanAlerts(alerts, itemStore, seats.registry);
  defineHostAlerts(alerts, itemStore);
  defineStepAlerts(alerts, engine, resume);
  return {
    failures: defineFailureAlerts(alerts, engine, resume),
    send: sendOrAnswer(alerts, seats, seatAlerts, itemStore.messages),
  };
}
