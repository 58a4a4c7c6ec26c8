import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HostRpc, SeatRpc } from "../../src/api/services.js";
import { ensure } from "../../src/base/collections.js";

const clients = new Map();
const clientOf = (host) => ensure(clients, host, () => host.client());

export function git(folder, ...args) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", ["-C", folder, ...identity, ...args], { encoding: "utf8" }).trim();
}

/** Makes `name` in the host's folder a repository with one commit of `files`, and returns its path. */
export function repository(host, name, files = {}) {
  for (const [path, text] of Object.entries({ "README.md": "A shop.\n", ...files }))
    host.write(`${name}/${path}`, text);
  const folder = join(host.folder, name);
  git(folder, "init", "-q", "-b", "main");
  git(folder, "add", "-A");
  git(folder, "commit", "-qm", "Begin");
  return folder;
}

/** A rig of stubs in the pod `dev`. */
export function spanningFile(name, members, top = {}) {
  const stubs = members.map((member) => ({ runtime: "stub", ...member }));
  return JSON.stringify({ version: "0.2", name, ...top, pods: [{ id: "dev", members: stubs }] });
}

/** Links `from` to each of `hosts`, which let it manage them. */
export function manage(from, ...hosts) {
  const one = async (host) => {
    await from.link(host);
    await host.json(["host", "allow", from.id, "manage"]);
  };
  return Promise.all(hosts.map(one));
}

export function cloneOn(host, rig) {
  const repos = join(host.home, "rigs", rig, "repos");
  return existsSync(repos) ? join(repos, readdirSync(repos)[0]) : undefined;
}

/** The status of each of the rig's seats on this host alone. */
export async function statuses(host, rig) {
  const { seats } = await clientOf(host).call(SeatRpc.listSeats, {});
  const own = seats.filter(({ rigName }) => rigName === rig);
  return Object.fromEntries(own.map((seat) => [seat.canonicalSessionName, seat.sessionStatus]));
}

export function linkIs(host, peer, status) {
  const read = async () => (await clientOf(host).call(HostRpc.list, {})).hosts;
  return expect
    .poll(async () => (await read()).find(({ id }) => id === peer.id)?.status, { timeout: 30_000 })
    .toBe(status);
}

export function results({ seats }) {
  return seats.map(({ sessionName, host, outcome }) => `${sessionName} ${host} ${outcome}`);
}
