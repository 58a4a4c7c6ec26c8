import { randomInt } from "node:crypto";
import { sha256 } from "../base/secrets.js";
import { RigError } from "./errors.js";
import type { Alert } from "./gen/rigmesh/v1/alerts.js";

const RANDOM_DIGITS = 7;
const prefixes = new Map<string, string>();

/** Every id of a host's alerts begins with this, so an answer finds its host without asking the others. */
export function alertPrefix(host: string): string {
  const prefix = prefixes.get(host) ?? `${sha256(host).slice(0, 4)}-`;
  prefixes.set(host, prefix);
  return prefix;
}

export function mintAlertId(host: string): string {
  const random = randomInt(36 ** RANDOM_DIGITS).toString(36);
  return alertPrefix(host) + random.padStart(RANDOM_DIGITS, "0");
}

export function isAlertId(text: string): boolean {
  return /^[0-9a-f]{4}-[0-9a-z]{7}$/.test(text);
}

/** An alert keeps its id while its text is added to, as a question does when it gets a note. */
export function alertVersion({ detail }: Pick<Alert, "detail">): string {
  return sha256(detail);
}

export function alertGone(id: string): RigError {
  return new RigError(
    "alert_gone",
    `There is no open alert ${id}: it was answered, or what it asked has changed.`,
    "See what is open with `rig inbox`.",
  );
}
