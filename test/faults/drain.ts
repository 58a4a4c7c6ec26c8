import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { nodeLog } from "../../src/api/home.js";
import { backlogOf } from "./observe.js";
import { openMerges } from "./team.js";

/** A long run leaves a long backlog, so only a standstill is a failure. */
const STANDSTILL_MS = 60_000;

function lastWarnings({ home }) {
  const lines = readFileSync(nodeLog(home), "utf8").split("\n");
  return lines.filter((line) => /"level":"(warn|error)"/.test(line)).slice(-8);
}

/** Resolves once no host has anything left to send, deliver or merge. If that stands still, the error says what is left. */
export async function drain(hosts) {
  const clients = hosts.map((host) => host.client());
  // Twice in a row, because a host may be given work just after it was asked.
  for (let emptyRounds = 0, last, since; emptyRounds < 2; await sleep(250)) {
    const [merges, ...backlogs] = await Promise.all([openMerges(clients[0]), ...clients.map(backlogOf)]);
    emptyRounds = [merges, ...backlogs].flat().length === 0 ? emptyRounds + 1 : 0;
    const left = JSON.stringify([merges, ...backlogs]);
    if (left !== last) [last, since] = [left, performance.now()];
    if (performance.now() - since < STANDSTILL_MS) continue;
    const details = hosts.flatMap((host, index) => [
      `${host.id}:`,
      ...backlogs[index].slice(0, 12),
      ...lastWarnings(host),
    ]);
    throw new Error(["The hosts do not drain.", ...merges, ...details].join("\n"));
  }
}
