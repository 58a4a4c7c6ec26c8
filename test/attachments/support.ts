import { randomBytes } from "node:crypto";
import { parseEnvelope } from "../faults/observe.js";
import { arrival } from "../support/seats.js";
import { digest } from "./digest.js";

/** Writes random bytes under the host's folder. */
export function randomFile(host, name, size = 1000) {
  const bytes = randomBytes(size);
  return { path: host.write(name, bytes), sha256: digest(bytes), size };
}

/** The paths that the one envelope with `text` names. */
export async function pathsIn(host, seat, text) {
  return parseEnvelope(await arrival(host, seat, text)).paths;
}

export const alertsOf = async (host, code) => (await host.json(["inbox"])).filter((alert) => alert.code === code);
