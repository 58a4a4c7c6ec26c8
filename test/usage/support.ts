import { expect } from "vitest";
import { usage } from "../../src/api/verbs/usage.js";
import { rigFile } from "../seats/support.js";

const hoursAhead = 12 - new Date().getUTCHours();
/** A zone in which it is about noon, so that no test meets midnight. These names have their sign reversed. */
export const TZ = `Etc/GMT${hoursAhead > 0 ? "-" : "+"}${Math.abs(hoursAhead)}`;

/** A stub that follows `steps`. At the list price of its usual model, a million tokens in cost $3, and out $15. */
export function spender(id, steps, more = {}) {
  return { id, runtime: "stub", env: { RIGMESH_STUB_SCRIPT: steps.join("\n") }, ...more };
}

export function up(host, name, members, rest) {
  return host.json(["up", host.write(`${name}.yaml`, rigFile(name, members, rest))]);
}

/** The rows of `rig usage`, by key. */
export async function usageBy(client, by, more) {
  const { rows } = await usage.perform(client, { by, ...more });
  return Object.fromEntries(rows.map((row) => [row.key, row]));
}

export function costs(client, by, key, usd) {
  return expect.poll(async () => (await usageBy(client, by))[key]?.costUsd).toBe(usd);
}
