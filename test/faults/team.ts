import { join } from "node:path";
import { MergeRpc } from "../../src/api/services.js";
import { cloneOn, git, repository, spanningFile } from "../spanning/support.js";
import { paneOf } from "./observe.js";

/** The rig that spans the hosts. Its home is the first, and each has one replica of its pool. */
export const TEAM = "team";
export const [POOL, MOVER] = ["dev-pool@team", "dev-mover@team"];
export const replicaOn = (hostIndex) => `dev-pool-${hostIndex + 1}@team`;

/** Gives each host a `checkout` to make changes in, and resolves to the commit that they start from. */
export async function upTeam(hosts) {
  const [home, ...others] = hosts;
  await Promise.all(others.map((host) => host.json(["host", "allow", home.id, "manage"])));
  const folder = repository(home, TEAM);
  const members = [
    { id: "pool", runtime: "terminal", replicas: hosts.length, host: hosts.map(({ id }) => id) },
    // Wherever it runs, it logs to the same file.
    { id: "mover", env: { RIGMESH_STUB_LOG: join(home.folder, "panes") } },
  ];
  await home.json(["up", home.write(`${TEAM}/rig.yaml`, spanningFile(TEAM, members, { merge: { into: "main" } }))]);
  const first = git(folder, "rev-parse", "HEAD");
  for (const host of hosts) {
    host.checkout = join(host.folder, "checkout");
    git(host === home ? folder : cloneOn(host, TEAM), "worktree", "add", "-q", "--detach", host.checkout, first);
  }
  return first;
}

/** A line for each merge that has not ended. */
export async function openMerges(client) {
  const { merges } = await client.call(MergeRpc.list, { rig: TEAM, limit: 1 }, { start: false });
  const open = merges.filter(({ state }) => !["landed", "returned", "canceled"].includes(state));
  return open.map(({ id, state }) => `${id} is ${state}`);
}

/** What the checker needs of the team, besides the tables. */
export function observeTeam(hosts) {
  const [home] = hosts;
  const folder = join(home.folder, TEAM);
  const words = (...args) => git(folder, ...args).match(/\S+/g) ?? [];
  const hasPane = (host) => host.tmux("list-panes", "-a", "-F", "#{session_name} #{pane_dead}").includes(`${MOVER} 0`);
  return {
    home: home.id,
    landings: words("log", "--format=%(trailers:key=Rig-Merge,valueonly)", "main"),
    paths: words("ls-tree", "--name-only", "main"),
    moverPanes: hosts.filter(hasPane).map(({ id }) => id),
    moverGot: paneOf(home, MOVER),
  };
}
