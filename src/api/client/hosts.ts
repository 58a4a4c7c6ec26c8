import { RigError, refusalOnly } from "../errors.js";
import { HostRpc } from "../services.js";
import type { CallOptions, NodeClient } from "./node-client.js";

/** A frozen host looks linked for some seconds; this is how long it can hold up the others. */
const ANSWER_TIMEOUT_MS = 2000;

/** This host's id first, then each linked host's. */
export async function allHostIds(client: NodeClient): Promise<string[]> {
  const { selfHostId, hosts } = await client.call(HostRpc.list, {});
  return [selfHostId, ...hosts.map(({ id }) => id)];
}

/**
 * Asks the host of `options` or, with `allHosts`, this host and every linked one side by side. A host that is away
 * delays nobody for long, and goes to `options.onMissingHost`.
 */
export async function fromHosts<T>(
  client: NodeClient,
  allHosts: boolean | undefined,
  options: CallOptions,
  ask: (via: CallOptions) => Promise<T>,
): Promise<T[]> {
  if (!allHosts) return [await ask(options)];
  const [host, ...others] = await allHostIds(client);
  const [own, theirs] = await Promise.all([ask({ ...options, host }), fromOtherHosts(client, others, options, ask)]);
  return [own, ...theirs];
}

/** The same for some linked hosts. */
export async function fromOtherHosts<T>(
  client: NodeClient,
  hosts: string[],
  options: CallOptions,
  ask: (via: CallOptions) => Promise<T>,
): Promise<T[]> {
  const outcomes = await Promise.all(
    hosts.map(async (host) => {
      try {
        await client.call(HostRpc.ping, {}, { host, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
        return { host, value: await ask({ ...options, host }) };
      } catch (thrown) {
        const error = refusalOnly(thrown);
        return { host, error: error.code === "canceled" ? silent(host) : error };
      }
    }),
  );
  const answers: T[] = [];
  for (const outcome of outcomes) {
    if (!outcome.error) answers.push(outcome.value);
    else if (options.onMissingHost) options.onMissingHost(outcome.host, outcome.error);
    else throw outcome.error;
  }
  return answers;
}

/** Options with which a host that is away fails no call, and is put in `missing`. */
export function notingMissingHosts(given: CallOptions): { options: CallOptions; missing: Map<string, RigError> } {
  const missing = new Map<string, RigError>();
  const onMissingHost = (host: string, error: RigError): void => {
    missing.set(host, error);
    given.onMissingHost?.(host, error);
  };
  return { options: { ...given, onMissingHost }, missing };
}

export function silent(host: string): RigError {
  return new RigError("host_unreachable", `The host ${host} did not answer.`, `See \`rig host doctor ${host}\`.`, {
    host,
  });
}
