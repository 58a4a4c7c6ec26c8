import { join } from "node:path";
import { connect } from "../../src/clients/library/library.js";
import { readIfThere } from "../seats/support.js";

/** A member that runs `puppet.mjs`. */
export function puppet(id, more = {}) {
  return { id, runtime: "worker", command: [process.execPath, join(import.meta.dirname, "puppet.mjs")], ...more };
}

/** What the puppets of `host` have read, in order: all of it, or one item's. */
export function seen(host, id) {
  const lines = readIfThere(join(host.folder, "seen.jsonl")).split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line)).filter((entry) => id === undefined || entry.id === id);
}

export function library(host) {
  return connect({ env: host.env });
}
