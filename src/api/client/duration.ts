import { RigError } from "../errors.js";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** Reads a length of time such as `90s` or `7d`. */
export function milliseconds(written: string, what: string): number {
  const [, count, unit = ""] = /^(\d{1,6})([smhdw])$/.exec(written) ?? [];
  const ms = Number(count) * (UNIT_MS[unit] ?? 0);
  if (ms > 0) return ms;
  const hint = "Give a whole number and one of s, m, h, d or w, such as 7d.";
  throw new RigError("invalid_argument", `${JSON.stringify(written)} is not a ${what}.`, hint);
}
