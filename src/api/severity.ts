// The dashboard's page bundles this file, so it imports only types.

import type { Alert } from "./gen/rigmesh/v1/alerts.js";

/** Gravest first. */
export const SEVERITIES = ["critical", "warning", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Gravest first, and among equals the oldest. */
export function byUrgency(a: Pick<Alert, "severity" | "at">, b: Pick<Alert, "severity" | "at">): number {
  const ranks: readonly string[] = SEVERITIES;
  const rank = ({ severity }: typeof a): number => ranks.indexOf(severity);
  return rank(a) - rank(b) || a.at.localeCompare(b.at);
}
