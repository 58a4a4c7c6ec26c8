import { SeatRpc } from "../../src/api/services.js";
import { move as moveVerb } from "../../src/api/verbs/index.js";
import { rigFile } from "../seats/support.js";
import { repository } from "../spanning/support.js";

/** Boots a rig from a new repository in the host's folder, and resolves to that. */
export async function upProject(host, rig, members, more = {}, env = {}) {
  const folder = repository(host, rig, { "rig.yaml": rigFile(rig, members, more), README: "one\n" });
  await host.json(["up", folder], { env });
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
