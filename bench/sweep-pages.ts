import { randomUUID } from "node:crypto";
import type { Page } from "playwright-core";
import { merge, schedule } from "../src/api/verbs/index.js";
import { type Params, splitParams, type Views, withParams } from "../src/clients/ui/protocol.js";
import { changeItem, createItem, send } from "../test/support/calls.js";
import { launchBrowser, startUi } from "../test/ui/support.js";
import { BODY, percentile, type Row } from "./measure.js";
import {
  type Comparison,
  OTHER_SEAT,
  SCALE,
  SCHEDULE,
  SEAT,
  type Site,
  type Sites,
  type Trial,
  turnAbout,
} from "./sizes.js";
import { fillIn, operator } from "./sweep-subjects.js";
import { whenShown } from "./ui.js";

const LOADS = SCALE === 0 ? 1 : 3;
const CHANGES = SCALE === 0 ? 1 : 5;

interface PageCase {
  route: string;
  params?: Params;
  /** Texts that are there once it is drawn. */
  shows: string[];
  /** The views that it is here to time. It fails if the page does not ask for them. */
  views: Array<keyof Views>;
  /** Prepares a change, and gives what makes it and the text that then appears. */
  change?(site: Site): Promise<[text: string, make: () => Promise<unknown>]>;
}

const host = "$HOST";

export const pages: PageCase[] = [
  {
    route: "",
    shows: ["rigmesh", "Show more", "Not delivered yet", "crowd"],
    views: ["hosts", "map", "counts", "inbox", "outbox"],
  },
  { route: "needs", params: { limit: "200" }, shows: ["Decline"], views: ["inbox"] },
  { route: "alert", params: { host, id: "$BLOCKED" }, shows: ["Decline"], views: ["alerts"] },
  { route: "outbox", shows: ["Take back"], views: ["outbox"] },
  {
    route: "seat",
    params: { host, seat: OTHER_SEAT },
    shows: ["pending item", "delivered"],
    views: ["seat", "screen", "messages"],
    async change({ client }) {
      const text = randomUUID();
      return [text, () => send(client, OTHER_SEAT, text)];
    },
  },
  {
    route: "seat",
    params: { host, seat: OTHER_SEAT, tab: "conversation" },
    shows: ["Reply:"],
    views: ["conversation"],
  },
  { route: "seat", params: { host, seat: "$COMMITTED", tab: "changes" }, shows: ["change.txt"], views: ["diff"] },
  {
    route: "queue",
    shows: ["Show older"],
    views: ["items"],
    async change({ client }) {
      const body = randomUUID();
      return [body, () => createItem(client, { destination: OTHER_SEAT, body })];
    },
  },
  { route: "queue", params: { state: "done" }, shows: ["Show older"], views: ["items"] },
  { route: "item", params: { host, id: "$WITH_CHANGE" }, shows: ["History", "change.txt"], views: ["item", "diff"] },
  { route: "item", params: { host, id: "$HANDED_OFF" }, shows: ["Handoff chain"], views: ["item"] },
  { route: "new", shows: ["Create item"], views: [] },
  { route: "runs", shows: ["Show older"], views: ["runs"] },
  { route: "run", params: { host, id: "$OLD_RUN" }, shows: ["Timeline", "Config"], views: ["run", "step", "log"] },
  {
    route: "merges",
    shows: ["Show older"],
    views: ["merges"],
    async change({ client, worktree }) {
      const title = randomUUID();
      worktree.write({ "change.txt": title });
      worktree.git("commit", "-am", title);
      return [title, () => merge.perform(client, { what: SEAT, detach: true })];
    },
  },
  { route: "merge", params: { host, id: "$OLD_MERGE" }, shows: ["has landed", "Its run"], views: ["merge"] },
  {
    route: "schedules",
    shows: [SCHEDULE],
    views: ["schedules"],
    async change(site) {
      const name = await fillIn(site, "$ACTIVE");
      return ["once it is resumed", () => schedule.pause.perform(operator(site), { name })];
    },
  },
  {
    route: "digest",
    shows: ["Done by the node"],
    views: ["digest"],
    async change({ client }) {
      const summary = randomUUID();
      const { item } = await createItem(client, { destination: SEAT, summary, body: BODY });
      return [summary, () => changeItem(client, item.qitemId, { verb: "done" })];
    },
  },
  { route: "usage", shows: ["All figures"], views: ["usage"] },
  { route: "usage", params: { span: "30d", by: "seat" }, shows: ["All figures"], views: ["usage"] },
];

interface Tab {
  site: Site;
  url: string;
  page: Page;
}

/** Gives what loads the page afresh. */
async function prepareLoad({ site, url, page }: Tab, { route, params = {}, shows, views }: PageCase) {
  const address = `${url}#/${withParams(route, await fillIn(site, params))}`;
  await page.goto("about:blank");
  const asked = new Set<string>();
  page.removeAllListeners("request").on("request", (request) => {
    for (const query of new URL(request.url()).searchParams.getAll("q")) asked.add(splitParams(query).name);
  });
  return async (): Promise<void> => {
    await page.goto(address, { waitUntil: "commit" });
    await Promise.all(shows.map((text) => whenShown(page, text)));
    const unasked = views.filter((view) => !asked.has(view));
    if (unasked.length > 0) throw new Error(`#/${route} did not ask for ${unasked}`);
  };
}

/** Times the pages that `only` picks, in a browser, and adds those that fail to `failures`. */
export async function* sweepPages(sites: Sites, only: RegExp, failures: string[]): AsyncGenerator<Row> {
  const nameOf = ({ route, params = {} }: PageCase): string =>
    `page #/${decodeURIComponent(withParams(route, params))}`;
  const chosen = pages.filter((each) => only.test(nameOf(each)));
  if (chosen.length === 0) return;
  const [browser, ...uis] = await Promise.all([launchBrowser(), ...sites.map((site) => startUi(site.host))]);
  try {
    const tabs: Tab[] = [];
    for (const [index, site] of sites.entries())
      tabs.push({ site, url: uis[index].url, page: await browser.newPage({ viewport: { width: 1440, height: 900 } }) });
    const time = (name: string, runs: number, trial: Trial<Tab>) =>
      turnAbout(tabs, name, runs, trial).catch((error) => void failures.push(`${name}: ${error}`));

    // Round after round, since the server keeps a view's reading for a second after its page has gone.
    const loads = new Map(chosen.map((each): [PageCase, Comparison[]] => [each, []]));
    for (let round = 0; round < LOADS; round++) {
      for (const [each, rows] of loads) {
        const row = await time(nameOf(each), 1, (tab) => prepareLoad(tab, each));
        if (row) rows.push(row);
        else loads.delete(each);
      }
    }
    for (const rows of loads.values()) {
      const median = (of: (row: Comparison) => number): number => percentile(rows.map(of), 0.5);
      const versus = { ...rows[0].versus, value: median((row) => row.versus.value) };
      yield { ...rows[0], value: median((row) => row.value), versus, target: { atMost: 1000 } };
    }
    for (const each of loads.keys()) {
      const { change } = each;
      if (!change) continue;
      for (const tab of tabs) await (await prepareLoad(tab, each))();
      const row = await time(`a change, on ${nameOf(each)}`, CHANGES, async ({ site, page }) => {
        const [text, make] = await change(site);
        await page.waitForFunction((text) => !document.body.textContent?.includes(text), text);
        return () => Promise.all([whenShown(page, text), make()]);
      });
      if (row) yield { ...row, target: { atMost: 200 } };
    }
  } finally {
    await Promise.all([browser.close(), ...uis.map((ui) => ui.stop())]);
  }
}
