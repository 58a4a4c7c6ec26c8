import { RigError, refusalOnly } from "../../api/errors.js";
import { HostRpc } from "../../api/services.js";
import type { Client } from "./client.js";

/** A frozen host looks linked for some seconds; this is how long it can hold up the others. */
const ANSWER_TIMEOUT_MS = 2000;

export interface FromAllHosts<T> {
  answers: Array<{ host: string; value: T }>;
  /** Hosts that are down or refused, and why. */
  missing: Array<{ host: string; error: RigError }>;
}

/** This host's id first, then each linked host's. */
export async function allHostIds(client: Client): Promise<string[]> {
  const { selfHostId, hosts } = await client.call(HostRpc.list, {});
  return [selfHostId, ...hosts.map(({ id }) => id)];
}

/** Runs `ask` for this host and every linked one, side by side. A host that is away is named, and delays nobody for long. */
export async function askAllHosts<T>(client: Client, ask: (host: string) => Promise<T>): Promise<FromAllHosts<T>> {
  const hosts = await allHostIds(client);
  const outcomes = await Promise.all(
    hosts.map(async (host, index) => {
      if (index === 0) return { host, value: await ask(host) };
      try {
        await client.call(HostRpc.ping, {}, { host, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
        return { host, value: await ask(host) };
      } catch (thrown) {
        const error = refusalOnly(thrown);
        return { host, error: error.code === "canceled" ? silent(host) : error };
      }
    }),
  );
  const result: FromAllHosts<T> = { answers: [], missing: [] };
  for (const outcome of outcomes) {
    if (outcome.error) result.missing.push(outcome);
    else result.answers.push(outcome);
  }
  return result;
}

function silent(host: string): RigError {
  return new RigError("host_unreachable", `The host ${host} did not answer.`, `See \`rig host doctor ${host}\`.`, {
    host,
  });
}
