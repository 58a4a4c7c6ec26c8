import { OPERATOR } from "../src/api/names.js";
import { rigFile } from "../test/seats/support.js";
import { changeItem, createItem, send, startRun } from "../test/support/calls.js";
import { BODY, upMany } from "./measure.js";
import { SEAT, type Site } from "./sizes.js";

/** In lines, as a terminal could not take it in one. */
const text = (bytes: number): string => `${"x".repeat(79)}\n`.repeat(Math.ceil(bytes / 80)).slice(0, bytes);

/** It is critical, so that it is the one that `next` takes. */
async function pending({ client }: Site, bytes: number): Promise<string> {
  return (await createItem(client, { destination: SEAT, body: text(bytes), priority: "critical" })).item.qitemId;
}

function changed(change: Parameters<typeof changeItem>[2]): (site: Site, bytes: number) => Promise<string> {
  return async (site, bytes) => (await changeItem(site.client, await pending(site, bytes), change)).qitemId;
}

/** What a `$NAME` in a sweep's entry stands for. Each use makes a new one. */
const SUBJECTS: Record<string, (site: Site, bytes: number) => string | Promise<string>> = {
  $BODY: (_site, bytes) => text(bytes),
  $BODY_FILE: ({ host }, bytes) => host.write("body.txt", text(bytes)),
  $JSON_FILE: ({ host }, bytes) => host.write("body.json", JSON.stringify("x".repeat(bytes - 2))),
  $PENDING: pending,
  $CLAIMED: changed({ verb: "claim" }),
  $BLOCKED: changed({ verb: "block", blockedOn: OPERATOR }),
  $UNREAD: async ({ client }) => (await send(client, OPERATOR, BODY)).id,
  $WORKFLOW: ({ workflow }) => workflow,
  $OLD_RUN: () => `run-${"1".padStart(16, "0")}`,
  $OLD_ITEM: () => `closed-${"1".padStart(16, "0")}`,
  $RUNNING: async ({ client, host }) => {
    const file = host.write("slow.yaml", "steps: [{ name: s, action: shell_exec, config: { command: sleep 60 } }]");
    return (await startRun(client, { file, directory: host.folder })).id;
  },
  $SPARE_RIG_UP: ({ host }) => upMany(host, "spare", 1, "terminal").then(() => "spare"),
  $SPARE_RIG_DOWN: async ({ host }) => {
    await host.rig(["down", "spare"]);
    return host.write("spare.yaml", rigFile("spare", [{ id: "s0", runtime: "terminal" }]));
  },
};

/** `spec` with each `$NAME` in it replaced. */
export async function fillIn<T>(site: Site, spec: T, bytes: number): Promise<T> {
  const json = JSON.stringify(spec);
  const made = new Map<unknown, string>();
  for (const name of json.match(/\$[A-Z_]+/g) ?? []) made.set(name, await SUBJECTS[name](site, bytes));
  return JSON.parse(json, (_key, value) => made.get(value) ?? value);
}
