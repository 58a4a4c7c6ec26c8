import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { dirname } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { readIfThere, rigFile } from "../seats/support.js";
import { changeItem, handOffItem, itemTransitions, send, showItem, startRun } from "../support/calls.js";
import { arrival, received, startLoggingHost, upStubs } from "../support/seats.js";
import { create, onPage, shows, watchedPage } from "./locators.js";
import { launchBrowser, startUi } from "./support.js";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
let a;
let b;
let ui;
let browser;
let page;
let faults;
const { region, link, button, need, open, confirm } = onPage(() => ({ page, ui }));

async function ask(path, options = {}) {
  const [response] = await once(request(new URL(path, ui.url), options).end(options.body), "response");
  return { status: response.statusCode, headers: response.headers, body: (await response.toArray()).join("") };
}

beforeAll(async () => {
  [a, b, browser] = await Promise.all([startLoggingHost(), startLoggingHost(), launchBrowser()]);
  ui = await startUi(a);
  ({ page, faults } = await watchedPage(browser, ui));
});
afterEach(() => expect(faults.splice(0)).toEqual([]));
afterAll(async () => {
  await Promise.all([browser?.close(), ui?.stop()]);
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("nothing is served without the token, or to a foreign Host or Origin", async () => {
  const { headers, status } = await ask("");
  expect(status).toBe(200);
  expect(headers["content-security-policy"]).toContain("default-src 'none'");
  expect(headers["referrer-policy"]).toBe("no-referrer");
  for (const path of ["", "app.js", "live?q=hosts"]) {
    const refused = await Promise.all([
      ask(`/${path}`),
      ask(`/${"x".repeat(32)}/${path}`),
      ask(path, { headers: { host: `example.test:${new URL(ui.url).port}` } }),
      ask(path, { headers: { origin: "http://example.test" } }),
      ask(path, { headers: { origin: "null" } }),
    ]);
    expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403]);
  }
  expect((await ask("answer", { method: "POST", headers: { origin: "http://127.0.0.1:1" } })).status).toBe(403);
  expect(JSON.parse((await ask("stop", { method: "POST" })).body)).toMatchObject({ error: "invalid_argument" });
});

test("an empty host says what to do, and hosts, rigs and edges appear by themselves", async () => {
  await open("");
  await shows(region("Needs you"), "Nothing needs you");
  await shows(region(`host ${a.id}`), "rig up FILE");
  const members = [
    { id: "lead", runtime: "stub" },
    { id: "slow", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: "stall" } },
    { id: "frail", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: "exit 3" } },
    { id: "asker", command: ["sh", "-c", "read go; printf 'Sure? [y/n] '; read answer; echo said-$answer; cat"] },
  ];
  const edges = [{ kind: "delegates_to", from: "dev.lead", to: "dev.slow" }];
  await Promise.all([
    a.json(["up", a.write("shop.yaml", rigFile("shop", members, { edges }))]),
    upStubs(b, "far", ["one"]),
    a.link(b),
  ]);
  await region(`host ${b.id}`).getByRole("link", { name: "dev-one@far, idle" }).waitFor();
  await page.getByRole("article", { name: "rig shop" }).getByText("delegates").waitFor();
  edges.push({ kind: "can_observe", from: "dev.lead", to: "dev.frail" });
  await a.json(["up", a.write("shop.yaml", rigFile("shop", members, { edges }))]);
  await page.getByText("can observe").waitFor();
  await send(a.client(), "dev-slow@shop", "go");
  await link("dev-slow@shop, working").waitFor();
});

test("a seat that died is restarted, and one that asks is answered", async () => {
  await send(a.client(), "dev-frail@shop", "go");
  await button("Restart", need("exited with status 3")).click();
  await link("dev-frail@shop, idle").waitFor();

  await send(a.client(), "dev-asker@shop", "go", { raw: true });
  await need("Sure? [y/n]").getByLabel("Answer").fill("y");
  await button("Answer").click();
  await shows(region("Needs you"), "Nothing needs you");
  await open("seat", { host: a.id, seat: "dev-asker@shop" });
  await shows(region("Pane"), "said-y");
});

test("a message and a decision from another host are answered where they are shown", async () => {
  await open("");
  const agent = b.client({ seat: "dev-one@far" });
  await send(agent, "human@host", `${MARKUP}\u202e`);
  await shows(need("Message"), `${MARKUP}<U+202E>`);
  await button("Dismiss", need("Message")).click();

  const id = await create(b, "dev-one@far", "Round up or down");
  await changeItem(agent, id, { verb: "block", blockedOn: "human@host" });
  await need("Round up").getByLabel("Answer").fill("up & away? 100%");
  await button("Answer").click();
  await need("Round up").getByRole("alert").waitFor();
  await b.json(["host", "allow", a.id, "manage"]);
  await button("Answer").click();
  await shows(region("Needs you"), "Nothing needs you");
  expect((await itemTransitions(b.client(), id)).at(-1)).toMatchObject({ verb: "resolve", note: "up & away? 100%" });
});

test("by keyboard alone, a seat on another host is found and sent a message, which stays text", async () => {
  await page.keyboard.press("Escape");
  await page.keyboard.press("/");
  await page.keyboard.type("one@far");
  await link("dev-lead@shop, idle").waitFor({ state: "detached" });
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows(region("Pane"), "is a stub");
  await page.keyboard.press("/");
  await page.keyboard.insertText(MARKUP);
  await page.keyboard.press("Enter");
  expect(await arrival(b, "dev-one@far", MARKUP)).toContain(`From: human@host@${a.id}`);
  await shows(region("Pane"), MARKUP);
  await shows(region("Messages").getByRole("listitem").filter({ hasText: MARKUP }), "delivered");
  expect(await page.locator("main img, main pre b").count()).toBe(0);
});

test("the queue lists each item once, filters, and follows a handoff chain both ways", async () => {
  const id = await create(a, "dev-lead@shop", "Travelling work");
  await open("queue");
  const rows = page.getByRole("row").filter({ hasText: "Travelling work" });
  await shows(rows, "pending");
  const { created } = await handOffItem(a.client(), id, { to: `dev-one@far@${b.id}`, note: "over to you" });
  await shows(rows, "dev-one@far");
  await expect.poll(() => rows.count()).toBe(1);
  await page.getByLabel("Host", { exact: true }).selectOption(a.id);
  await shows(page.getByRole("main"), "No items here");
  await page.getByRole("link", { name: "handed off" }).click();
  await link("Travelling work").click();
  await shows(region("History"), "over to you");
  await region("Handoff chain").getByRole("link", { name: "dev-one@far" }).click();
  await button("Mark done").click();
  await shows(region("History"), "done");
  await shows(region("Handoff chain"), "dev-lead@shop");
  expect(await showItem(b.client(), created.qitemId)).toMatchObject({ state: "done" });
  await open("");
  await button("Dismiss", need("which was handed off, is done")).click();
  await shows(region("Needs you"), "Nothing needs you");

  await open("item", { host: a.id, id: await create(a, "dev-lead@shop", "Unwanted") });
  await shows(page.getByRole("heading", { level: 1 }), "Unwanted");
  await button("Cancel item").click();
  await confirm();
  await shows(region("History"), "canceled");
});

test("a run is resumed, rerun from a step and canceled", async () => {
  const step = (name, command, ...depends_on) => ({ name, action: "shell_exec", config: { command }, depends_on });
  const steps = [
    step("count", "echo >> counted; echo round-$(wc -l < counted | tr -d ' ')"),
    step("check", "test -e mended", "count"),
    step("hold", "sleep 600", "check"),
  ];
  await open("runs");
  await shows(page.getByRole("main"), "No runs here");
  await startRun(a.client(), { file: a.write("flow.json", JSON.stringify({ metadata: { name: "flow" }, steps })) });
  await link("flow").click();
  await link("check, failed").waitFor();
  await shows(page.getByRole("figure", { name: "Input", exact: true }), "round-1");
  a.write("mended", "");
  await button("Resume").click();
  await link("hold, running").waitFor();
  await button("Cancel run").click();
  await confirm();
  await link("hold, canceled").waitFor();
  await link("count, succeeded").click();
  await button("Rerun from here", region("Step count")).click();
  await confirm();
  await shows(page.getByRole("figure", { name: "Output", exact: true }), "round-2");
  await link("hold, running").waitFor();
  await button("Cancel run").click();
  await confirm();
  await link("hold, canceled").click();
  const answer = region("Step hold").getByLabel("Its output, as JSON");
  await answer.fill("approved");
  await button("Answer").click();
  await shows(region("Step hold"), "The output is not JSON");
  await answer.fill('"approved"');
  await button("Answer").click();
  await shows(page.getByRole("figure", { name: "Output", exact: true }), "approved");
});

test("a host that is down keeps its last state and its backlog, and comes back", async () => {
  await b.kill();
  await open("seat", { host: b.id, seat: "dev-one@far" });
  await page.reload();
  await page.getByLabel("Message", { exact: true }).fill("while you were out");
  await button("Send").click();
  await shows(region("Messages"), "queued");
  await send(a.client(), `dev-one@far@${b.id}`, "never mind");
  const regretted = region("Messages").getByRole("listitem").filter({ hasText: "never mind" });
  await button("Take back", regretted).click();
  await shows(regretted, "canceled");
  await open("");
  const host = region(`host ${b.id}`);
  await shows(host, "Last known state");
  await shows(host, "backlog 1");
  await shows(region("Not delivered yet"), "while you were out");
  await shows(need("Host down"), `rig host doctor ${b.id}`);
  expect(await link("dev-one@far, idle, 1 pending").count()).toBe(1);
  expect(received(b, "dev-one@far").join()).not.toContain("while you were out");

  await b.start();
  await arrival(b, "dev-one@far", "while you were out");
  await shows(host, "backlog 0");
  await shows(region("Needs you"), "Nothing needs you");
});

test("the page outlives a restart of its own node", async () => {
  await a.stop();
  await shows(page.getByRole("status"), "Reconnecting");
  await shows(page.getByRole("alert"), "rig daemon start");
  await a.start();
  await shows(page.getByRole("status"), "Live");
  await send(a.client({ seat: "dev-lead@shop" }), "human@host", "after the restart");
  await need("after the restart").waitFor();
});

test("the theme follows the system until it is switched", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await button("Switch theme").click();
  await page.reload();
  expect(await background()).toBe(light);
});

test("the browser is opened through a private file, so the token is in no argument or log", async () => {
  const script = '#!/bin/sh\nprintf %s "$1" > "$HOME/opened"\n';
  const [opener] = ["xdg-open", "open"].map((name) => a.write(`bin/${name}`, script, { mode: 0o755 }));
  const second = await startUi(a, { args: [], env: { PATH: `${dirname(opener)}:${a.env.PATH}` } });
  try {
    await expect.poll(() => readIfThere(`${a.folder}/opened`)).not.toBe("");
    const file = readFileSync(`${a.folder}/opened`, "utf8");
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const tab = await browser.newPage();
    await tab.goto(`file://${file}`);
    await shows(tab.getByRole("status"), "Live");

    expect(await second.stop()).toEqual({ code: 0, written: `${JSON.stringify({ url: second.url })}\n` });
    expect(existsSync(file)).toBe(false);
    await shows(tab.getByRole("alert"), "The dashboard has stopped");
  } finally {
    await second.stop();
  }
});
