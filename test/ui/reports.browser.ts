// The pages for merges, schedules, the digest and usage, on two hosts.
import { rmSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { schedule } from "../../src/api/verbs/index.js";
import { appendSpend, spendFile } from "../../src/features/seats/runtimes/spend.js";
import { Project } from "../merges/support.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { costs, spender, TZ, up } from "../usage/support.js";
import { onPage, shows, watchedPage } from "./locators.js";
import { launchBrowser, startUi } from "./support.js";

const HOUR = 3_600_000;
let a;
let b;
let ui;
let browser;
let page;
let faults;
let project;
const filled = { merges: ["merges"], schedules: ["schedules"], digest: ["digest"], usage: ["usage"] };
const { region, link, button, field, open, confirm } = onPage(() => ({ page, ui }));

const main = () => page.getByRole("main");
const legend = async () =>
  (await page.getByRole("table", { name: "Legend" }).locator("tbody tr").allInnerTexts()).map((row) =>
    row.replaceAll("\n", ""),
  );
/** A million tokens of the usual model cost $3. */
const spent = (id, hoursAgo, millions, model = "claude-sonnet-4-6") => ({
  ...{ id, model, at: Date.now() - hoursAgo * HOUR },
  ...{ input: millions * 1e6, cacheRead: 0, cacheWrite: 0, output: 0 },
});

beforeAll(async () => {
  [a, b, browser] = await Promise.all([Host.start({ env: { TZ } }), Host.start({ env: { TZ } }), launchBrowser()]);
  const check = `echo "<b>checking</b>"; while [ -e ${b.folder}/hold ]; do sleep 0.05; done; ! grep -q broken a.txt`;
  const schedules = [{ id: "triage", cron: "0 9 1 1 *", to: "dev-a@lab", body: "Sort the new reports" }];
  const spenders = [spender("a", ["show"]), spender("b", ["spend 1000000"])];
  // A stub is metered only once it has a file.
  appendSpend(spendFile(a.home, "dev-a@shop"), spent("0", 2400, 1));
  appendSpend(spendFile(b.home, "dev-a@lab"), spent("0", 2400, 1));
  [ui, project] = await Promise.all([
    startUi(a),
    Project.up(b, "lab", { check, approve: "human@host" }, { schedules }),
    up(a, "shop", spenders, { budget: { usd_per_day: 20 } }),
    a.link(b),
  ]);
  ({ page, faults } = await watchedPage(browser, ui, { viewport: { width: 1440, height: 900 }, locale: "en-US" }));
});
afterEach(() => expect(faults.splice(0)).toEqual([]));
afterAll(async () => {
  await Promise.all([browser?.close(), ui?.stop()]);
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("another host's schedule is run once, paused and resumed, by keyboard too", async () => {
  await open("schedules");
  const row = page.getByRole("listitem", { name: "lab/triage" });
  await shows(row, "never");
  await button("Run now").click();
  await shows(row, `rig host allow ${a.id} manage`);
  await b.json(["host", "allow", a.id, "manage"]);
  await button("Run now").dblclick();
  await shows(row, "started");
  const stale = schedule.run.perform(b.client(), { name: "triage" }, { seen: { subject: "lab/triage", version: "" } });
  await expect(stale).rejects.toMatchObject({ code: "state_conflict" });
  expect(await b.json(["events", "--kind", "schedule.started"])).toHaveLength(1);

  await button("Pause").press("Enter");
  await shows(row, "once it is resumed");
  await button("Resume").click();
  await shows(row, "(in ");
  await row.getByRole("link", { name: /^sched-/ }).click();
  await shows(main(), "Sort the new reports");
});

test("a merge is approved, checked, and shown with its diff and log; others wait, go back or are canceled", async () => {
  const hold = b.write("hold", "");
  await open("merges");
  await shows(main(), "No change is in a queue");
  const first = await project.submit(project.change({ "b.txt": "better\n" }));
  await shows(region("Queue of lab"), "waits for the approval of human@host");
  await link("Change b.txt").click();
  await shows(region("Changes"), "+better");
  await button("Approve").click();
  await shows(region("Check"), "\n<b>checking</b>");
  filled.merge = ["merge", { host: b.id, id: first.id }];

  const later = [];
  for (const files of [{ "a.txt": "broken\n" }, { "c.txt": "c\n" }]) {
    const entry = await project.reaches(await project.submit(project.change(files)), "approving");
    await project.answer(await project.alert(entry.nextItem), "approve");
    later.push(entry);
  }
  await open("merges");
  await shows(region("Queue of lab"), "behind 2 other changes");
  await picture("merges-open");
  await link("Change c.txt").click();
  await button("Cancel merge").click();
  await confirm();
  await shows(region("Merge"), "was canceled");
  rmSync(hold);
  await open("merges");
  await shows(region("Ended"), "has landed on main");
  await shows(region("Ended"), `has gone back as ${(await project.reaches(later[0], "returned")).nextItem}`);
  await open(...filled.merge);
  await shows(region("Merge"), "has landed");
  await shows(region("Changes"), "+better");
});

test("usage is summed over hosts by hour and day, follows what is spent, and is read by keyboard", async () => {
  await open("usage");
  await shows(main(), "No model was used in the last 24 hours");
  await shows(region("Budgets"), "$0.00 of $20.00 today");
  appendSpend(spendFile(a.home, "dev-a@shop"), spent("1", 2, 2), spent("2", 48, 5));
  appendSpend(spendFile(b.home, "dev-a@lab"), spent("3", 2, 1), spent("4", 5, 1, "home-made"));
  await send(a.client(), "dev-b@shop", "go");
  await costs(a.client(), "seat", "dev-b@shop", 3);
  await expect
    .poll(legend)
    .toEqual([
      expect.stringMatching(/^lab@.*over \$3\.00$/),
      expect.stringMatching(/^shop.*\$9\.00$/),
      expect.stringMatching(/over \$12\.00$/),
    ]);
  await shows(region("Budgets"), "$9.00 of $20.00 today");

  const slider = page.getByRole("slider", { name: "Cost by hour" });
  const spoken = () => slider.getAttribute("aria-valuetext");
  for (let step = 0; step < 3 && !(await spoken()).includes("$9.00"); step++) await slider.press("ArrowLeft");
  expect(await spoken()).toMatch(/: \$9\.00; lab@\S+ \$3\.00; shop \$6\.00$/);
  await page.getByText("All figures as a table").press("Enter");
  expect(await page.getByRole("table", { name: "All figures" }).getByRole("row").count()).toBe(25);

  await link("by model").press("Enter");
  await link("tokens").press("Enter");
  await expect
    .poll(legend)
    .toEqual([
      expect.stringMatching(/^claude-sonnet-4-6.*\t4,000,000$/s),
      expect.stringMatching(/^home-made/),
      expect.stringMatching(/5,000,000$/),
    ]);
  await open("usage", { span: "7d" });
  await link("shop").click();
  await expect.poll(() => page.locator("svg .budget").textContent()).toBe("Budget: $20 a day");
  expect((await legend()).at(-1)).toBe("Total\t$9.00\t$24.00");
  filled.budget = ["usage", { span: "7d", only: `shop@${a.id}` }];
});

test("the digest covers both hosts, in the window that is chosen", async () => {
  await open("digest");
  await shows(region("Cost"), "over $12.00");
  await shows(region("Failed"), "went back to dev-a@lab");
  await link("3 days").click();
  await shows(region("Cost"), "over $27.00");
  await field("Window").fill("soon");
  await shows(page.getByRole("alert"), '"soon" is not a length of time');
  await field("Window").fill("90m");
  await shows(region("Cost"), "$3.00");
  await region("Finished")
    .getByRole("link", { name: /Change b.txt/ })
    .first()
    .click();
  await shows(region("Merge"), "has landed");
});

async function picture(name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
}

test("each page fits a phone", async () => {
  const ready = {
    merges: "Ended",
    merge: "+better",
    schedules: "lab/triage",
    digest: "Finished",
    usage: "Total",
    budget: "Show all",
  };
  for (const width of process.env.SCREENSHOTS ? [1440, 360] : [360]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme: width > 400 ? "light" : "dark" });
    for (const [name, route] of Object.entries(filled)) {
      await open(...route);
      await shows(main(), ready[name]);
      await picture(`${name}-${width}`);
      const widths = await page.evaluate(() => [
        document.documentElement.scrollWidth,
        document.querySelector("nav").scrollWidth,
      ]);
      expect(Math.max(...widths), name).toBe(width);
    }
  }
});

test("a host that does not answer is named, and its schedules are the last known", async () => {
  await b.kill();
  for (const name of ["usage", "digest"]) {
    await open(name);
    await shows(main(), `Nothing from ${b.id} is counted here`);
    await shows(main(), "$9.00");
  }
  await open("schedules");
  await shows(page.getByRole("listitem", { name: "lab/triage" }), "Last known state");
});
