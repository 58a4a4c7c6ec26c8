import { expect } from "vitest";
import { InboxRpc } from "../../src/api/services.js";

const clients = new WeakMap();

function clientOf(host) {
  if (!clients.has(host)) clients.set(host, host.client());
  return clients.get(host);
}

/** The host's own open alerts that have these fields. */
export async function alertsOn(host, fields = {}) {
  const { entries } = await clientOf(host).call(InboxRpc.list, {});
  return entries.filter((alert) => Object.entries(fields).every(([key, value]) => alert[key] === value));
}

/** Waits until there is exactly one such alert. */
export async function alertOn(host, fields) {
  let found;
  await expect
    .poll(async () => (found = await alertsOn(host, fields)), { message: JSON.stringify(fields) })
    .toHaveLength(1);
  return found[0];
}

export function cleared(host, fields) {
  return expect.poll(() => alertsOn(host, fields)).toEqual([]);
}

/** Resolves to the answer's result, or to the code of its refusal. */
export function answer(host, id, choice, text) {
  return clientOf(host)
    .call(InboxRpc.answer, { id, choice, text })
    .catch((error) => error.code ?? Promise.reject(error));
}
