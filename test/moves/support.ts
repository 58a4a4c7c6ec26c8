import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { SeatRpc } from "../../src/api/services.js";
import { move as moveVerb } from "../../src/api/verbs/index.js";
import { rigFile } from "../seats/support.js";

export const git = (folder, ...args) =>
  execFileSync("git", ["-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
    encoding: "utf8",
    stdio: "pipe",
  });

/** Boots a rig from a new repository in the host's folder, and resolves to that. */
export async function upProject(host, rig, members, more = {}) {
  const folder = join(host.folder, rig);
  mkdirSync(folder);
  host.write(`${rig}/rig.yaml`, rigFile(rig, members, more));
  host.write(`${rig}/README`, "one\n");
  git(folder, "init", "-qb", "main");
  git(folder, "add", ".");
  git(folder, "commit", "-qm", "first");
  await host.json(["up", folder]);
  return folder;
}

export const move = (client, name, to, more) => moveVerb.perform(client, { name, to: to.id, ...more });

export async function seatOn(client, name) {
  return (await client.call(SeatRpc.listSeats, {})).seats.find((seat) => seat.canonicalSessionName === name);
}

/** The hosts on which tmux has a live pane for the seat. */
export function runningOn(hosts, seat) {
  const lives = (host) =>
    host.tmux("list-panes", "-a", "-F", "#{session_name} #{pane_dead}").split("\n").includes(`${seat} 0`);
  return hosts.filter(lives).map(({ id }) => id);
}

/** The folder that the seat's program is in. */
export function folderOf(host, seat) {
  return host.tmux("display-message", "-p", "-t", `=${seat}:`, "#{pane_current_path}").trim();
}

export async function letManage(manager, managed) {
  await manager.link(managed);
  await managed.json(["host", "allow", manager.id, "manage"]);
}
