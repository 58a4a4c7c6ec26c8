import type { Page } from "playwright-core";
import { createItem, send } from "../test/support/calls.js";
import { launchBrowser, startUi } from "../test/ui/support.js";
import { BODY, inParallel, percentile, type Row, type Section, upMany, withHosts } from "./measure.js";

const RIGS = 10;
const SEATS_A_RIG = 50;
const ITEMS = 100_000;
const RUNS = 9;

/** Runs in the page, and resolves to the time of the first frame after `text` is in it. */
const WHEN_SHOWN = `(text) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(text + " was not shown at " + location.hash)), 30000);
  const look = () => document.body?.textContent.includes(text)
    ? requestAnimationFrame(() => setTimeout(() => resolve(Date.now())))
    : new MutationObserver((_, observer) => (observer.disconnect(), look()))
        .observe(document, { subtree: true, childList: true, characterData: true });
  look();
})`;

export function whenShown(page: Page, text: string): Promise<number> {
  return page.evaluate(`(${WHEN_SHOWN})(${JSON.stringify(text)})`);
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    for (let rig = 0; rig < RIGS; rig++) await upMany(a, `r${rig}`, SEATS_A_RIG, "terminal");
    await upMany(b, "far", 1, "terminal");
    const client = a.client({ batch: true });
    const create = (destination: string, summary?: string) =>
      createItem(client, { destination, summary, body: BODY, nudge: false });
    await inParallel(ITEMS, 1000, (index) => create(`dev-s${index % SEATS_A_RIG}@r${index % RIGS}`));

    const [ui, browser] = await Promise.all([startUi(a), launchBrowser()]);
    try {
      const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
      const shown = (text: string): Promise<number> => whenShown(page, text);
      const row = async (name: string, atMost: number, once: (run: number) => Promise<number>): Promise<Row> => {
        const times: number[] = [];
        for (let run = 0; run < RUNS; run++) times.push(await once(run));
        return { name, value: percentile(times, 0.5), unit: "ms", target: { atMost } };
      };
      const change = async (text: string, make: (text: string) => Promise<unknown>): Promise<number> => {
        const startedAt = Date.now();
        const [shownAt] = await Promise.all([shown(text), make(text)]);
        return shownAt - startedAt;
      };

      yield await row("first page, with 500 seats and 100,000 items", 1000, async () => {
        await page.goto("about:blank");
        const startedAt = Date.now();
        await page.goto(ui.url, { waitUntil: "commit" });
        const parts = [`${RIGS * SEATS_A_RIG + 1} seats`, ITEMS.toLocaleString("en-US"), "Nothing needs you"];
        return Math.max(...(await Promise.all(parts.map(shown)))) - startedAt;
      });
      yield await row("an item for the operator, from its call to the first page", 200, (run) =>
        change(`task ${run}`, (text) => create("human@host", text)),
      );
      const agent = b.client({ seat: "dev-s0@far" });
      yield await row("a message in another host's inbox, likewise", 200, (run) =>
        change(`message ${run}`, (text) => send(agent, "human@host", text)),
      );
      await page.goto(`${ui.url}#/queue`);
      await shown("Show older");
      yield await row("a new item, to the queue page", 200, (run) =>
        change(`item ${run}`, (text) => create("dev-s0@r0", text)),
      );
      await page.goto(`${ui.url}#/seat?host=${a.id}&seat=dev-s0@r0`);
      await shown("No messages yet");
      yield await row("a command sent to a seat, to its output in the live pane", 200, (run) =>
        change(`output-${run}`, () => send(client, "dev-s0@r0", `echo output-$((${run}))`, { raw: true })),
      );
    } finally {
      await Promise.all([browser.close(), ui.stop()]);
    }
  });
