import { existsSync, statSync } from "node:fs";
import { vi } from "vitest";
import { readEvents } from "../../src/api/client/events.js";
import { inbox, queue, usage } from "../../src/api/verbs/index.js";
import { groupBy } from "../../src/base/collections.js";
import { TOKEN_KINDS } from "../../src/features/seats/runtimes/spend.js";
import { cloneOn, git } from "../spanning/support.js";
import { processesOf } from "./hosts.js";
import { RIG, readMain, SEATS } from "./project.js";

const fromEach = async (hosts, read) => (await Promise.all(hosts.all.map(read))).flat();

/** The open items and alerts, each as the host that owns it has it. */
export async function openWork(hosts) {
  const items = await fromEach(hosts, async (host) => {
    const { entries } = await hosts.ask(host, queue.list, { limit: 1000, livingOn: host.id });
    return entries.map(({ qitemId: id, body }) => ({ id, host, change: /change-\d+/.exec(body)?.[0] }));
  });
  const described = items.map(async ({ host, ...item }) => {
    const { progress } = await hosts.ask(host, queue.show, { id: item.id });
    return { ...item, progress: progress?.reason };
  });
  const { entries: alerts } = await hosts.ask(hosts.laptop, inbox, { limit: 1000 });
  return { items: [...new Map((await Promise.all(described)).map((item) => [item.id, item])).values()], alerts };
}

function sumBySeat(rows) {
  const sum = (alike) => TOKEN_KINDS.map((kind) => [kind, alike.reduce((total, row) => total + row[kind], 0)]);
  return Object.fromEntries(
    [...groupBy(rows, ({ seat }) => seat)].map(([seat, all]) => [seat, Object.fromEntries(sum(all))]),
  );
}

export async function usageOf(hosts, model) {
  const rows = await fromEach(hosts, async (host) => {
    const { rows } = await hosts.ask(host, usage, { by: "seat" }, { host: host.id });
    return rows.map((row) => ({
      seat: row.key,
      ...Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, row[`${kind}Tokens`]])),
    }));
  });
  const served = model.all.flatMap(({ seat, usage }) => (usage ? { seat, ...usage } : []));
  return { counted: sumBySeat(rows), served: sumBySeat(served), responses: served.length };
}

async function eventsOf(hosts, host) {
  const events = [];
  for await (const event of readEvents(hosts.clients.get(host), { after: 0 }))
    events.push({ ...event, host: host.id, at: Date.parse(event.at) });
  return events;
}

/** Does what a person does in the morning, down to stopping everything, and gives what the checker needs of that. */
export async function morning(hosts, model, prompts) {
  const { laptop, home, project } = hosts;
  const work = await openWork(hosts);
  const places = Object.fromEntries(SEATS.map((seat) => [seat, hosts.panesOf(seat).map(({ host }) => host.id)]));
  const asked = prompts.map((prompt) => ({
    ...prompt,
    // A file's time is coarser than the clock, by less than this.
    ranAt: existsSync(prompt.file) ? statSync(prompt.file).mtimeMs + 10 : undefined,
  }));
  await laptop.json(["merge", "pull"], { cwd: project });
  await laptop.json(["down", RIG]);
  const [used, events] = await Promise.all([usageOf(hosts, model), fromEach(hosts, (host) => eventsOf(hosts, host))]);
  await Promise.all(hosts.all.map((host) => host.stop()));
  const left = () => hosts.all.flatMap((host) => processesOf(host).map((each) => ({ host: host.id, ...each })));
  await vi.waitUntil(() => left().length === 0, { timeout: 10_000 }).catch(() => {});
  return {
    ...work,
    places,
    prompts: asked,
    usage: used,
    events: events.sort((a, b) => a.at - b.at),
    left: left(),
    errors: hosts.loggedErrors(),
    pulled: git(project, "rev-parse", "main"),
    main: readMain(cloneOn(home, RIG), laptop.folder),
  };
}
