import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { refusalOnly } from "../src/api/errors.js";
import { OPERATOR } from "../src/api/names.js";
import { down, host as hostVerbs, notify, pipelines, queue, schedule, up } from "../src/api/verbs/index.js";
import { ensure } from "../src/base/collections.js";
import { programPath } from "../src/base/programs.js";
import { Repo } from "../test/branches/support.js";
import { runningOn, upProject } from "../test/moves/support.js";
import { rigFile } from "../test/seats/support.js";
import { manage } from "../test/spanning/support.js";
import { changeItem, createItem, followRun, send, startRun } from "../test/support/calls.js";
import { Host, TOKEN } from "../test/support/host.js";
import { BODY, upMany } from "./measure.js";
import { firstCopy } from "./multiply.js";
import { OTHER_SEAT, SCHEDULE, SEAT, type Site } from "./sizes.js";

export const ROAMING_SEAT = "dev-s0@roam";

type Subject = (site: Site, bytes: number) => string | Promise<string>;

/** In lines, as a terminal could not take it in one. */
const text = (bytes: number): string => `${"x".repeat(79)}\n`.repeat(Math.ceil(bytes / 80)).slice(0, bytes);

/** Makes a thing for each site when it is first wanted. */
export function perSite<T>(make: (site: Site) => T): (site: Site) => T {
  const made = new Map<Site, T>();
  return (site) => ensure(made, site, () => make(site));
}

export const operator = perSite(({ host }) => host.client());

/** A real host beside the stand-ins, and a seat that can move there. */
const neighbour = perSite(async ({ host, cleanUps }) => {
  const other = await Host.start();
  cleanUps.push(() => other.destroy());
  await manage(host, other);
  await upProject(host, "roam", [{ id: "s0", runtime: "stub" }]);
  return other;
});

const stoppedSeat = perSite(async (site) => {
  await upMany(site.host, "stopped", 1);
  await down.perform(operator(site), { name: "stopped" });
  return "dev-s0@stopped";
});

/** Another checkout of the rig's repository. */
export const clone = perSite(({ host }) => new Repo(join(host.folder, "app")).clone(join(host.folder, "clone")).path);

/** It is critical, so that it is the one that `next` takes. */
async function pending({ client }: Site, bytes: number): Promise<string> {
  return (await createItem(client, { destination: SEAT, body: text(bytes), priority: "critical" })).item.qitemId;
}

function changed(change: Parameters<typeof changeItem>[2]): Subject {
  return async (site, bytes) => (await changeItem(site.client, await pending(site, bytes), change)).qitemId;
}

/** Commits in the worktree of `SEAT`. */
function commit({ worktree }: Site): string {
  worktree.commit({ "change.txt": randomUUID() });
  return SEAT;
}

async function noNotifier(site: Site): Promise<string> {
  await notify.remove.perform(operator(site), { name: "bench" }).catch(refusalOnly);
  return "bench";
}

function spareFile({ host }: Site): string {
  return host.write("spare.yaml", rigFile("spare", [{ id: "s0", runtime: "terminal" }]));
}

function pipelineFile({ host }: Site): string {
  host.write("pipeline/step.sh", "#!/bin/sh\necho {}\n", { mode: 0o755 });
  const agents = [{ name: "step", type: "script", path: "./step.sh" }];
  return host.write("pipeline/agents.yaml", JSON.stringify({ version: "1.0", agents }));
}

/** What a `$NAME` in a sweep's entry stands for. Each use makes a new one. */
const SUBJECTS: Record<string, Subject> = {
  $BODY: (_site, bytes) => text(bytes),
  $BODY_FILE: ({ host }, bytes) => host.write("body.txt", randomUUID().slice(0, 8) + text(bytes - 8)),
  $JSON_FILE: ({ host }, bytes) => host.write("body.json", JSON.stringify("x".repeat(bytes - 2))),
  $TASK: (_site, bytes) => `task-${bytes}`,
  $PENDING: pending,
  $CLAIMED: changed({ verb: "claim" }),
  $BLOCKED: changed({ verb: "block", blockedOn: OPERATOR }),
  $HANDED_OFF: async (site, bytes) =>
    (await queue.handoff.perform(site.client, { id: await pending(site, bytes), to: OTHER_SEAT })).closed.qitemId,
  $UNREAD: async ({ client }) => (await send(client, OPERATOR, BODY)).id,
  $HELD: async (site) => (await send(site.client, await stoppedSeat(site), BODY, { waitMs: 0 })).id,
  $WORKFLOW: ({ workflow }) => workflow,
  $OLD_RUN: () => firstCopy("run"),
  $OLD_ITEM: () => firstCopy("closed"),
  $OLD_MERGE: () => firstCopy("merge"),
  $ENDED_RUN: async ({ client, host, workflow }) =>
    (await followRun(client, await startRun(client, { file: workflow, directory: host.folder }))).id,
  $RUNNING: async ({ client, host }) => {
    const file = host.write("slow.yaml", "steps: [{ name: s, action: shell_exec, config: { command: sleep 60 } }]");
    return (await startRun(client, { file, directory: host.folder })).id;
  },
  $RIG_FILE: ({ host }) => join(host.folder, "bench.yaml"),
  $SPARE_RIG_UP: async (site) => {
    await up.perform(operator(site), { target: spareFile(site) });
    return "spare";
  },
  $SPARE_RIG_DOWN: async (site) => {
    await down.perform(operator(site), { name: "spare" }).catch(refusalOnly);
    return spareFile(site);
  },
  $WORKTREE: ({ worktree }) => worktree.path,
  $CLONE: clone,
  $COMMITTED: commit,
  $WITH_CHANGE: async (site) => {
    const item = { destination: commit(site), body: BODY, branch: true, directory: site.worktree.path };
    return (await createItem(site.client, item)).item.qitemId;
  },
  $NO_NOTIFIER: noNotifier,
  $NOTIFIER: async (site) => {
    const notifier = { name: await noNotifier(site), exec: "true", after: "7d" };
    return (await notify.add.perform(operator(site), notifier)).name;
  },
  $ACTIVE: (site) => schedule.resume.perform(operator(site), { name: SCHEDULE }).then(() => SCHEDULE),
  $PAUSED: (site) => schedule.pause.perform(operator(site), { name: SCHEDULE }).then(() => SCHEDULE),
  $PIPELINE: async (site) => {
    const file = pipelineFile(site);
    await pipelines.down.perform(operator(site), { file }).catch(refusalOnly);
    return file;
  },
  $ENDED_PIPELINE: async (site) => {
    const file = pipelineFile(site);
    await site.host.json(["up", file]);
    return file;
  },
  $MCP_FILE: ({ host }) => {
    const self = { command: process.execPath, args: [programPath("rig"), "mcp", "serve"], env: host.env };
    const steps = [{ name: "s", action: "json_parse", config: { input: "1" } }];
    return host.write("tools.yaml", JSON.stringify({ mcp_servers: { self }, steps }));
  },
  $HOST: ({ host }) => host.id,
  $ADDRESS: ({ host }) => `127.0.0.1:${host.port}`,
  $TOKEN: () => TOKEN,
  $NEIGHBOUR: async (site) => (await neighbour(site)).id,
  $NEIGHBOUR_URL: async (site) => (await neighbour(site)).url,
  $NEIGHBOUR_INVITE: async (site) => {
    const other = await neighbour(site);
    return (await hostVerbs.invite.perform(other.client(), { addresses: [`127.0.0.1:${other.port}`], manage: true }))
      .code;
  },
  /** Whichever of the two hosts `ROAMING_SEAT` is not on. */
  $NEIGHBOUR_OR_BACK: async (site) => {
    const other = await neighbour(site);
    return runningOn([other], ROAMING_SEAT).length > 0 ? site.host.id : other.id;
  },
};

/** `spec` with each `$NAME` in it replaced. */
export async function fillIn<T>(site: Site, spec: T, bytes = BODY.length): Promise<T> {
  const json = JSON.stringify(spec);
  const made = new Map<unknown, string>();
  for (const name of json.match(/\$[A-Z_]+/g) ?? []) made.set(name, await SUBJECTS[name](site, bytes));
  return JSON.parse(json, (_key, value) => made.get(value) ?? value);
}
