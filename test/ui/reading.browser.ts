// Lists are true and say when they are cut, and everything can be read: on a desk and on a phone.
import { readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { Repo, seatIn } from "../branches/support.js";
import { rigFile } from "../seats/support.js";
import { changeItem, createItem, send, showItem, startRun } from "../support/calls.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";
import { create, onPage, shows, watchedPage } from "./locators.js";
import { launchBrowser, startUi } from "./support.js";

const SCRIPT = "<script>localStorage.setItem('ran', 'yes')</script>";
const LONG = "a-step-whose-name-differs-only-at-its-very-end";
let a;
let b;
let ui;
let browser;
let page;
let faults;
/** The pages that the tests have filled, by name. */
const filled = { overview: [""], queue: ["queue"], runs: ["runs"], new: ["new"] };
const { region, link, button, field, need, open } = onPage(() => ({ page, ui }));

const rows = () => page.locator("tbody tr");
const many = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const isCut = (locator) =>
  locator.evaluateAll((all) => all.some((each) => each.scrollWidth > each.clientWidth + 1 || each.offsetHeight > 20));

beforeAll(async () => {
  const clocked = async () => {
    const host = await Host.create();
    host.shiftClock(0);
    return host.start();
  };
  [a, b, browser] = await Promise.all([clocked(), Host.start(), launchBrowser()]);
  const asker = {
    id: "asker",
    runtime: "stub",
    env: { RIGMESH_STUB_SCRIPT: "ask rm -rf build && npm run deploy -- --target production" },
  };
  [ui] = await Promise.all([startUi(a), upStubs(a, "shop", ["lead", asker]), a.link(b)]);
  ({ page, faults } = await watchedPage(browser, ui, { viewport: { width: 1440, height: 900 } }));
});
afterEach(() => expect(faults.splice(0)).toEqual([]));
afterAll(async () => {
  await Promise.all([browser?.close(), ui?.stop()]);
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("an item on another host shows its progress, diff and files, none of which is run, and is sent back", async () => {
  const repo = Repo.create(`${b.folder}/repo`);
  await seatIn(b, "far", repo);
  repo.branch("fix", { "README.md": `${SCRIPT}\n`, "src/login.ts": "export const tries = 3;\n" });
  await open("");
  const large = "0123456789".repeat(250_000);
  const files = {
    "shot.png": await page.screenshot({ clip: { x: 0, y: 0, width: 480, height: 200 } }),
    "drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg">${SCRIPT}</svg>`,
    "page.html": SCRIPT,
    "page.png": SCRIPT,
    "größe (1).log": large,
  };
  const attach = Object.entries(files).flatMap(([name, content]) => ["--attach", b.write(`files/${name}`, content)]);
  const item = [
    "--destination",
    "dev-one@far",
    "--summary",
    "Review the login",
    "--body",
    "Is it right?",
    "--tags",
    "approval",
  ];
  const { qitemId: id } = await b.json(["queue", "create", ...item, ...attach, "--branch", "fix"], { cwd: repo.path });
  filled.item = ["item", { host: b.id, id }];

  await open(...filled.item);
  await shows(region("Changes"), `+${SCRIPT}`);
  await shows(page.getByRole("main"), "Progress");
  await link("page.html").click();
  await shows(region("Attachments"), `rig host allow ${a.id} manage`);
  await b.json(["host", "allow", a.id, "manage"]);
  await page.reload();
  await page.getByRole("img", { name: "shot.png" }).scrollIntoViewIfNeeded();
  await expect
    .poll(() => page.getByRole("img", { name: "shot.png" }).evaluate((image) => image.naturalWidth))
    .toBe(480);
  const [download] = await Promise.all([page.waitForEvent("download"), link("größe (1).log").click()]);
  expect(readFileSync(await download.path(), "utf8") === large).toBe(true);

  const addressOf = (name) =>
    region("Attachments")
      .getByText(name, { exact: true })
      .evaluate((anchor) => anchor.href);
  for (const name of ["drawing.svg", "page.html", "page.png"]) {
    const { headers } = await fetch(await addressOf(name));
    expect(headers.get("content-type")).toBe(name === "page.png" ? "image/png" : "application/octet-stream");
    expect(headers.get("content-security-policy")).toContain("sandbox");
    expect(headers.get("x-content-type-options")).toBe("nosniff");
  }
  await page.goto(await addressOf("page.png"));
  faults.splice(0);
  await open(...filled.item);
  expect(await page.evaluate(() => localStorage.getItem("ran"))).toBe(null);

  const another = await create(b, "dev-one@far", "Review too", { tags: ["approval"] });
  await open("item", { host: b.id, id: another });
  await field("Your reason").fill("It lacks a test");
  await button("Send back").click();
  await shows(region("History"), "It lacks a test");
  expect(await showItem(b.client(), another)).toMatchObject({ state: "done", result: "no" });
});

test("a merge is approved on its item's page, beside its diff and with the reason typed, and lands", async () => {
  const repo = Repo.create(`${a.folder}/repo`);
  const member = { id: "one", runtime: "stub", cwd: repo.path };
  await a.json([
    "up",
    a.write("repo/rig.yaml", rigFile("site", [member], { merge: { into: "main", approve: "human@host" } })),
  ]);
  repo.commit({});
  repo.branch("feature", { "feature.txt": "a new line\n" });
  await open("seat", { host: a.id, seat: "dev-one@site", tab: "changes" });
  await shows(region("Changes"), "+a new line");
  await a.json(["merge", "dev-one@site", "--detach"]);
  await open("");
  await shows(need("Approve").locator(".diff .added"), "+a new line");
  expect(await need("Approve").getByRole("button").allInnerTexts()).toEqual(["Approve", "Send back with a reason"]);
  await need("Approve").getByRole("link", { name: "Open" }).click();
  await shows(region("Changes"), "+a new line");
  await field("Send back with a reason").fill("Good, but rename it later");
  await button("Approve").click();
  await expect.poll(() => repo.git("ls-tree", "--name-only", "main")).toContain("feature.txt");
  await shows(region("History"), "Good, but rename it later");
});

test("a wide run opens at its failed step, with whole names, its whole log, and output as lines", async () => {
  const step = (name, command, ...depends_on) => ({ name, action: "shell_exec", config: { command }, depends_on });
  const steps = [0, 1, 2, 3, 4].map((index) =>
    step(`${LONG}-${index}`, "printf 'one\\ntwo\\n'", ...(index ? [`${LONG}-${index - 1}`] : [])),
  );
  steps.push(step("last", "echo the-cause >&2; seq -f 'noise line %g' 120 >&2; false", `${LONG}-4`));
  const file = a.write(
    "wide.json",
    JSON.stringify({ metadata: { name: `wide-${LONG.repeat(3)}`.slice(0, 128) }, steps }),
  );
  const { id } = await startRun(a.client(), { file, input: { "name\u202egnp": 1 } });
  filled.run = ["run", { host: a.id, id }];
  await open("runs");
  await shows(page.getByRole("table"), "The program exited");
  expect(await link(/^wide-/).evaluate((name) => name.scrollWidth - name.clientWidth)).toBe(0);
  await open(...filled.run);
  const failed = await link("last, failed").boundingBox();
  expect(failed.x + failed.width).toBeLessThan(1440);
  expect(await isCut(region("Graph").locator(".tile b"))).toBe(false);
  await shows(page.getByRole("figure", { name: "Log" }), "the-cause\nnoise line 1\n");
  await shows(page.getByRole("figure", { name: "Inputs" }), "name<U+202E>gnp");
  await link(`${LONG}-0, succeeded`).click();
  await shows(page.getByRole("figure", { name: "Output", exact: true }), "stdout: |\n  one\n  two");
});

test("in a crowded rig each seat shows its whole name, and its state in words", async () => {
  const ids = Array.from({ length: 31 }, (_, index) => `a-rather-long-name-${index}`);
  await upStubs(
    b,
    "crowd",
    ids.map((id) => ({ id, command: ["cat"] })),
  );
  await open("");
  const crowd = page.getByRole("article", { name: "rig crowd" });
  await crowd.scrollIntoViewIfNeeded();
  await shows(crowd.getByRole("link").last(), "a-rather-long-name-30\nup");
  expect(await isCut(crowd.locator("b"))).toBe(false);
});

test("every page fits a phone, and SCREENSHOTS=FOLDER saves each at both widths", async () => {
  await send(a.client(), "dev-asker@shop", "Ship it when the tests pass");
  await create(a, "human@host", "Which region?", { body: "The customers are in Ireland and in Ohio." });
  filled.seat = ["seat", { host: a.id, seat: "dev-asker@shop" }];
  await open("");
  await shows(need("Needs input"), "npm run deploy -- --target production");
  const folder = process.env.SCREENSHOTS;
  for (const [width, colorScheme] of folder
    ? [
        [390, "light"],
        [1440, "dark"],
        [390, "dark"],
        [1440, "light"],
      ]
    : [[390, "light"]]) {
    await page.setViewportSize({ width, height: 844 });
    await page.emulateMedia({ colorScheme });
    for (const [name, route] of Object.entries(filled)) {
      await open(...route);
      await page.locator("main :is(.rows li, tbody tr, .timeline, .field)").first().waitFor();
      if (folder)
        await page
          .waitForTimeout(700)
          .then(() => page.screenshot({ path: `${folder}/${name}-${width}-${colorScheme}.png`, fullPage: true }));
      expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBe(width);
    }
  }
  await page.setViewportSize({ width: 1440, height: 900 });
});

test("an old question stays above 55 newer ones, a cut list says so, and what is cut off is on its own page", async () => {
  const id = await create(a, "dev-lead@shop", "Old decision");
  await changeItem(a.client({ seat: "dev-lead@shop" }), id, {
    verb: "block",
    blockedOn: "human@host",
    note: "Up or down?",
  });
  await many(55, (index) => create(a, "human@host", `Task ${index}`));
  const last = await create(a, "human@host", "The last task");
  await changeItem(a.client({ seat: "dev-lead@shop" }), id, { verb: "update", note: "still waiting" });
  await open("");
  await shows(need("Up or down?"), "still waiting");
  await expect.poll(() => region("Needs you").innerText()).toMatch(/^Needs you\n5\d\+/);
  await link("Show more").click();
  await field("Answer", need("The last task")).waitFor();
  await open("item", { host: a.id, id: last });
  await field("Answer").waitFor();
});

test("the queue is filtered before it is cut, as one types, and Overdue follows the clock", async () => {
  const own = await create(a, "dev-lead@shop", "Our own work", { tier: "critical" });
  await many(60, (index) =>
    createItem(a.client(), { destination: `dev-one@far@${b.id}`, body: `copy ${index}`, nudge: false }),
  );
  await open("queue", { host: a.id });
  await link("Our own work").waitFor();
  await link("Show older").waitFor();

  await field("To seat").fill("dev-lead@shop");
  await page.getByRole("link", { name: /^blocked/i }).click();
  await expect.poll(() => rows().allInnerTexts()).toEqual([expect.stringContaining("Old decision")]);
  expect(await field("To seat").inputValue()).toBe("dev-lead@shop");
  await page.getByRole("link", { name: /^open/i }).click();
  await expect.poll(() => rows().count()).toBe(2);
  await field("To seat").press("Escape");
  expect(await field("To seat").inputValue()).toBe("dev-lead@shop");
  await field("To seat").click();
  await page.keyboard.press("Control+A");
  await page.keyboard.press("Delete");
  await expect.poll(() => rows().count()).toBe(50);

  await changeItem(a.client({ seat: "dev-lead@shop" }), own, { verb: "claim" });
  await open("queue", { state: "overdue" });
  await shows(page.getByRole("main"), "No items here");
  a.shiftClock(16 * 60_000);
  await link("Our own work").waitFor();
});
