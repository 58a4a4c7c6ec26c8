import { askAllHosts } from "../core/hosts.js";
import type { Listing } from "../core/pages.js";
import { note, noteFailure } from "./output.js";
import { rig } from "./verb.js";

const SOME_HOSTS_MISSING = 3;

/** Asks one host or, with `--all-hosts`, every one. Hosts that do not answer are named on stderr, and the exit code is 3. */
export async function fromHosts<T>(
  options: { host?: string | undefined; allHosts?: boolean | undefined },
  ask: (host: string | undefined) => Promise<T>,
): Promise<T[]> {
  if (!options.allHosts) return [await ask(options.host)];
  const { answers, missing } = await askAllHosts(rig, ask);
  for (const { host, error } of missing) {
    noteFailure({
      message: error.message.includes(host) ? error.message : `${host}: ${error.message}`,
      hint: error.hint,
    });
  }
  if (missing.length > 0) process.exitCode = SOME_HOSTS_MISSING;
  return answers.map(({ value }) => value);
}

/** Joins the listings of several hosts, and says on stderr if the limit cut anything off. */
export function joinListings<T>(listings: Listing<T>[], limit: number, order?: (a: T, b: T) => number): T[] {
  const entries = listings.flatMap((listing) => listing.entries);
  if (order && listings.length > 1) entries.sort(order);
  if (entries.length > limit || listings.some(({ more }) => more))
    note(`There are more than these ${limit}: raise --limit.`);
  return entries.slice(0, limit);
}

export function noteNamesakes(seat: string, hosts: string[] = []): void {
  for (const host of hosts)
    note(`This went to ${seat} on this host. ${host} has a seat of that name too: ${seat}@${host}`);
}
