// An action applies to what was seen, once; its true outcome is shown; and typed text is kept.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { isListening } from "../../src/clients/core/start-node.js";
import { alertsOn, answer } from "../alerts/support.js";
import { runningOn, upProject } from "../moves/support.js";
import { changeItem, getRun, listItems, send, showItem, startRun } from "../support/calls.js";
import { received, startLoggingHost, upStubs } from "../support/seats.js";
import { create, onPage, shows, watchedPage } from "./locators.js";
import { launchBrowser, startUi } from "./support.js";

const PASSWORD = "hunter2-hunter2";
let a;
let b;
let ui;
let browser;
let page;
let faults;
const { region, link, button, field, need, open, confirm } = onPage(() => ({ page, ui }));

const run = (name, steps) =>
  startRun(a.client(), { file: a.write(`${name}.json`, JSON.stringify({ metadata: { name }, steps })) });
const stateOf = async (host, id) => (await showItem(host.client(), id)).state;
const block = (host, seat, id, note) =>
  changeItem(host.client({ seat }), id, { verb: "block", blockedOn: "human@host", note });

/** Makes the page's next request to `action`, and gives a function that sends it again, as a second tab would. */
async function recorded(action, press) {
  const [first] = await Promise.all([page.waitForRequest((sent) => sent.url().endsWith(`/${action}`)), press()]);
  await first.response();
  return async () => (await fetch(first.url(), { method: "POST", body: first.postData() })).json();
}

/** Holds the page's next request to `action` while `change` is made, as if that had come just before the click. */
function overtake(action, change) {
  return page.route(`**/${action}`, (route) => change().then(() => route.continue()), { times: 1 });
}

beforeAll(async () => {
  [a, b, browser] = await Promise.all([startLoggingHost(), startLoggingHost(), launchBrowser()]);
  const login =
    "read go; stty -echo; printf 'Password: '; read word; stty echo; echo; echo length-$(printf %s $word | wc -c); cat";
  const slow = {
    id: "slow",
    runtime: "stub",
    env: { RIGMESH_STUB_SCRIPT: "spend 100000 2000 then claim stall\nshow" },
  };
  [ui] = await Promise.all([
    startUi(a),
    upStubs(a, "shop", [
      "lead",
      slow,
      { id: "login", command: ["sh", "-c", login] },
      { id: "shell", runtime: "terminal" },
    ]),
    upStubs(b, "far", ["one"]),
    a.link(b),
  ]);
  ({ page, faults } = await watchedPage(browser, ui));
});
afterEach(() => expect(faults.splice(0)).toEqual([]));
afterAll(async () => {
  await Promise.all([browser?.close(), ui?.stop()]);
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("a click on what has slid under the pointer does nothing, and nor does a held key", async () => {
  const seat = a.client({ seat: "dev-lead@shop" });
  for (const text of ["mail one", "mail two", "mail three"]) await send(seat, "human@host", text);
  await open("");
  const first = button("Dismiss", need("mail one"));
  await first.click({ trial: true });
  const { x, y } = await first.boundingBox();
  // The second click is made in the page, in the frame in which the card goes, however busy the machine is.
  const second = page.evaluate(
    ([x, y]) =>
      new Promise((resolve) => {
        const observer = new MutationObserver(() => {
          if (document.body.textContent.includes("mail one")) return;
          observer.disconnect();
          const under = document.elementFromPoint(x, y);
          under.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
          resolve(under.textContent);
        });
        observer.observe(document.body, { subtree: true, childList: true });
      }),
    [x + 5, y + 5],
  );
  await page.mouse.dblclick(x + 5, y + 5);
  expect(await second).toBe("Dismiss");

  await button("Dismiss", need("mail two")).focus();
  await page.keyboard.down("Enter");
  await need("mail two").waitFor({ state: "detached" });
  await button("Dismiss", need("mail three")).focus();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  expect(await button("Dismiss", need("mail three")).getAttribute("aria-busy")).toBe("false");
  expect((await alertsOn(a)).map(({ body }) => body)).toEqual(["mail three"]);
  await page.keyboard.press("Enter");
  await shows(region("Needs you"), "Nothing needs you");
});

test("right-to-left prose with Latin words in it is read from the right", async () => {
  await send(a.client({ seat: "dev-lead@shop" }), "human@host", "בדוק את build עכשיו");
  await open("");
  const [first, last] = await need("build")
    .locator(".text")
    .evaluate(({ firstChild: text }) =>
      [0, text.length - 1].map((index) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + 1);
        return range.getBoundingClientRect().x;
      }),
    );
  expect(first).toBeGreaterThan(last);
  await button("Dismiss").press("Enter");
  await shows(region("Needs you"), "Nothing needs you");
});

test("a command is shown once and in the order written, and text that a choice cannot take is handed back", async () => {
  const command = 'mv "אב" "גד" ; echo \u200f1 - 2';
  await upStubs(a, "asks", [{ id: "one", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: `ask ${command}` } }]);
  await send(a.client(), "dev-one@asks", "go");
  await open("seat", { host: a.id, seat: "dev-one@asks" });
  const card = need("Needs input");
  await shows(card.locator(".code"), 'mv "אב" "גד" ; echo <U+200F>1 - 2');
  expect((await card.innerText()).match(/echo/g)).toHaveLength(1);
  const places = await card.locator(".code").evaluate((box) => {
    const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    const found = [];
    for (let text = texts.nextNode(); text; text = texts.nextNode()) {
      for (const { index } of text.data.matchAll(/["אג;]/g)) {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + 1);
        found.push(range.getBoundingClientRect().x);
      }
    }
    return found.slice(-7);
  });
  expect(places).toHaveLength(7);
  expect(places).toEqual(places.toSorted((x, y) => x - y));

  await field("Reason", card).fill("Only this once");
  await button("Allow", card).click();
  await shows(region("Outcomes"), "Your text was not sent");
  expect(await field("Your text").inputValue()).toBe("Only this once");
  await button("Close").click();
  await a.json(["down", "asks", "--delete"]);
});

test("behind a proxy that buffers, the page says that it is out of date, until updates come again", async () => {
  let buffers = true;
  // As a proxy with a buffer of some size does, it passes on the headers and the first burst.
  const proxy = createServer((incoming, outgoing) => {
    const sent = request(new URL(incoming.url, ui.url), (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      answer.on("data", (chunk) => (buffers && String(chunk).startsWith("event: alive")) || outgoing.write(chunk));
      answer.on("end", () => outgoing.end());
    });
    sent.on("error", () => outgoing.destroy()).end();
    outgoing.on("close", () => sent.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const tab = await browser.newPage();
  try {
    await tab.clock.install();
    await tab.goto(`http://127.0.0.1:${proxy.address().port}${new URL(ui.url).pathname}`);
    await shows(tab.getByRole("status"), `Live from ${a.id}`);
    await Promise.all([tab.waitForResponse(/live/), tab.clock.fastForward(16_000)]);
    await Promise.all([tab.waitForResponse(/live.*items/), tab.getByRole("link", { name: "Queue" }).click()]);
    await tab.getByRole("link", { name: "New item" }).waitFor();
    expect(await tab.getByRole("alert").first().innerText()).toContain("proxy_buffering off");
    buffers = false;
    await shows(tab.getByRole("status"), `Live from ${a.id}`);
  } finally {
    await tab.close();
    proxy.close().closeAllConnections();
  }
});

test("a step's question is shown whole with a field, and its answer goes on in the run", async () => {
  const { id } = await run("asks", [
    { name: "ask", action: "agent", config: { to: "human@host", prompt: "Which region?\nMind the latency." } },
  ]);
  await open("");
  await shows(need("Which region?"), "Mind the latency.");
  await need("Which region?").getByRole("link", { name: "Question" }).click();
  await field("Answer", region("Alert")).waitFor();
  const alertPage = page.url();
  await open("run", { host: a.id, id });
  await region("Step ask")
    .getByRole("link", { name: /^qitem|^run-/ })
    .click();
  await region("Act on it").waitFor();
  expect(await button("Mark done").count()).toBe(0);
  await field("Answer").fill("eu-west");
  await page.keyboard.press("Enter");
  await expect.poll(async () => JSON.stringify((await getRun(a.client(), id)).steps.ask.output)).toContain("eu-west");
  await page.goto(alertPage);
  await shows(region("Alert"), "no longer open");
});

test("the node refuses what a second tab repeats, and what has changed since it was drawn", async () => {
  const step = (name, command, ...depends_on) => ({ name, action: "shell_exec", config: { command }, depends_on });
  const { id } = await run("ship", [
    step("test", "false"),
    step("audit", "false", "test"),
    step("deploy", "touch deployed", "audit"),
  ]);
  await open("run", { host: a.id, id });
  const skipAgain = await recorded("runs.resume", () => button("Skip", region("Step test")).dblclick());
  await link("audit, failed").waitFor();
  expect(await skipAgain()).toMatchObject({ error: "state_conflict" });
  expect(existsSync(`${a.folder}/deployed`)).toBe(false);
  await a.json(["inbox", "dismiss", id]);

  await open("seat", { host: a.id, seat: "dev-lead@shop" });
  await button("Restart").click();
  const restartAgain = await recorded("restart", confirm);
  expect(await restartAgain()).toMatchObject({ error: "state_conflict" });

  const item = await create(a, "dev-lead@shop", "Moving target");
  await open("item", { host: a.id, id: item });
  await field("Result, decision or reason").fill("my result");
  await overtake("queue.done", () => changeItem(a.client({ seat: "dev-lead@shop" }), item, { verb: "claim" }));
  await button("Mark done").click();
  await shows(region("Act on it"), "has changed since you saw it");
  expect(await stateOf(a, item)).toBe("in-progress");
  expect(await field("Result, decision or reason").inputValue()).toBe("my result");

  await block(a, "dev-lead@shop", item, "Drop the table?");
  await field("Answer").fill("yes");
  await overtake("answer", () =>
    changeItem(a.client({ seat: "dev-lead@shop" }), item, { verb: "update", note: "It has no backup" }),
  );
  await button("Answer").click();
  await shows(need("Drop the table?"), "has changed since you saw it");
  await shows(need("Drop the table?"), "It has no backup");

  await block(a, "dev-lead@shop", item, "Drop the whole database?");
  await shows(region("Outcomes"), "has changed or gone");
  expect(await field("Your text").inputValue()).toBe("yes");
  expect(await field("Answer").inputValue()).toBe("");
  expect(await stateOf(a, item)).toBe("blocked");
  await answer(a, item, "decline");
  await page.evaluate(() => sessionStorage.clear());
});

test("a password is in no message and is not kept by the browser, a terminal's too", async () => {
  await open("seat", { host: a.id, seat: "dev-login@shop" });
  await page.reload();
  await send(a.client(), "dev-login@shop", "go", { raw: true });
  await field("Answer").fill(PASSWORD);
  expect(await field("Answer").getAttribute("type")).toBe("password");
  expect(await field("Message").isVisible()).toBe(false);
  expect(await page.evaluate(() => JSON.stringify({ ...sessionStorage, ...localStorage }))).not.toContain(PASSWORD);
  await page.keyboard.press("Enter");
  await shows(region("Pane"), `length-${PASSWORD.length}`);
  expect(await page.content()).not.toContain(PASSWORD);

  await open("seat", { host: a.id, seat: "dev-shell@shop" });
  await field("Message").fill("printf 'Password: '; read word");
  await page.keyboard.press("Enter");
  await field("Answer").fill(PASSWORD);
  expect(await field("Message").isVisible()).toBe(false);
  await page.keyboard.press("Enter");
  await field("Message").waitFor();
});

test("a seat shows its item, context and cost, and is interrupted with a message", async () => {
  await create(a, "dev-slow@shop", "Long job");
  await open("seat", { host: a.id, seat: "dev-slow@shop" });
  await link("Long job").waitFor();
  await shows(page.getByRole("main"), "Cost today\n$0.33");
  await field("Message").fill("stop that");
  await button("Interrupt and send").click();
  await expect.poll(() => received(a, "dev-slow@shop").join()).toContain("stop that");
});

test("a refusal by another host is shown with the way out, and the text is kept through a reload", async () => {
  await open("seat", { host: b.id, seat: "dev-one@far" });
  await field("Message").fill("raw words");
  await page.getByRole("checkbox", { name: "Type it as it is" }).check();
  await button("Send").click();
  await shows(page.getByRole("main"), `rig host allow ${a.id} manage`);
  await open("queue");
  await page.goBack();
  await page.reload();
  expect(await field("Message").inputValue()).toBe("raw words");
  await page.getByRole("checkbox", { name: "Type it as it is" }).uncheck();

  const id = await create(b, "dev-one@far", "Not ours");
  await open("item", { host: b.id, id });
  await button("Mark done").click();
  await shows(region("Act on it").getByRole("alert"), `rig host allow ${a.id} manage`);
});

test("an item is created for another host with files, and handed on", async () => {
  await b.json(["host", "allow", a.id, "manage"]);
  await open("queue");
  await link("New item").click();
  await field("To seat").fill("dev-one@far");
  await field("Summary").fill("Made on the page");
  await field("What to do").fill("line one\nline two");
  await field("Priority").selectOption("urgent");
  const bytes = Buffer.from([0, 255, 13, 10, 45, 45]);
  const chosen = [
    { name: 'größe, "1".bin', mimeType: "application/octet-stream", buffer: bytes },
    { name: "empty", mimeType: "text/plain", buffer: Buffer.alloc(0) },
  ];
  await field("Attach files").setInputFiles(chosen);
  await field("Attach files").setInputFiles(a.write("huge", Buffer.alloc(50 * 2 ** 20)));
  await button("Create item").click();
  await shows(page.getByRole("alert"), "rig queue create --attach");
  await button("Remove huge").click();
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/new-with-files.png` });
  await button("Create item").dblclick();
  await shows(page.getByRole("heading", { level: 1 }), "Made on the page");
  const made = async (host) =>
    (await listItems(host.client())).entries.filter((item) => item.summary === "Made on the page");
  expect(await made(b)).toMatchObject([{ host: b.id, body: "line one\nline two", priority: "urgent" }]);
  const files = async () => (await showItem(b.client(), (await made(b))[0].qitemId)).attachments;
  expect((await files()).map(({ name }) => name)).toEqual(chosen.map(({ name }) => name));
  await expect.poll(async () => readFileSync((await files())[0].path)).toEqual(bytes);
  await page.getByText("Hand it on").click();
  await field("To seat").fill("dev-lead@shop");
  await button("Hand on").click();
  await expect.poll(() => made(a)).toMatchObject([{ host: a.id, destinationSession: "dev-lead@shop" }]);
  await region("Handoff chain").getByRole("link", { name: "dev-lead@shop" }).waitFor();
});

test("a seat is moved to another host, once, and the page follows it there and back", async () => {
  const members = ["one", "two"].map((id) => ({ id, runtime: "stub" }));
  await upProject(a, "roam", members, { edges: [{ kind: "delegates_to", from: "dev.one", to: "dev.two" }] });
  await open("seat", { host: a.id, seat: "dev-one@roam" });
  await field("Message").fill("half typed");
  await button("Move").click();
  const moveAgain = await recorded("move", confirm);
  await shows(page.getByRole("heading", { level: 1 }), `dev-one@roam@${b.id}`);
  expect(runningOn([a, b], "dev-one@roam")).toEqual([b.id]);
  expect(await moveAgain()).toMatchObject({ error: "state_conflict" });
  expect(await field("Message").inputValue()).toBe("half typed");
  await open("");
  await shows(page.locator(".tile.elsewhere"), "dev.one");
  await shows(page.locator(".tile.elsewhere"), "dev.two");
  await open("seat", { host: a.id, seat: "dev-one@roam" });
  await link(`Open it on ${b.id}`).click();
  await button("Move").click();
  await confirm();
  await expect.poll(() => page.getByRole("heading", { level: 1 }).innerText()).toBe("dev-one@roam");
});

test("while a host is down its items open from their copies, text is kept, and outcomes follow when it is back", async () => {
  const unwanted = await create(a, `dev-one@far@${b.id}`, "Unwanted");
  const passed = await create(a, `dev-one@far@${b.id}`, "Passed on");
  await b.json(["queue", "handoff", passed, "--to", "human@host"]);
  await expect.poll(() => stateOf(a, passed)).toBe("handed-off");
  await open("");
  await field("Answer", need("Passed on")).fill("half a thought");
  await b.kill();
  await shows(need("Passed on").first(), "Last known state");
  await page.reload();
  expect(await field("Answer", need("Passed on")).inputValue()).toBe("half a thought");

  await open("item", { host: b.id, id: passed });
  await shows(region("Handoff chain"), "not known");
  await open("item", { host: b.id, id: unwanted });
  await shows(page.getByRole("alert"), "last known state");
  await button("Cancel item").click();
  await confirm();
  await shows(region("Outcomes"), "is not canceled yet");
  await open("seat", { host: b.id, seat: "dev-gone@far" });
  await field("Message").fill("for nobody");
  await page.keyboard.press("Enter");
  await shows(region("Outcomes"), "Your message to dev-gone@far is queued");
  await field("Message").fill("nor this");
  await page.keyboard.press("Enter");
  await expect.poll(() => field("Message").inputValue()).toBe("");

  await page.reload();
  await b.start();
  await shows(region("Outcomes"), "Your message to dev-gone@far failed");
  const kept = () => field("Your text").evaluateAll((fields) => fields.map(({ value }) => value).sort());
  await expect.poll(kept).toEqual(["for nobody", "nor this"]);
  await expect.poll(() => region("Outcomes").innerText()).not.toContain("not canceled yet");
  expect(await stateOf(b, unwanted)).toBe("canceled");
  await expect.poll(() => region("Outcomes").getByRole("listitem").count()).toBe(2);
  await button("Close").last().dblclick();
  expect(await kept()).toHaveLength(1);
  await button("Close").click();
});

test("taking a message back on a frozen link says that it is not settled, and then how it ended", async () => {
  await open("seat", { host: b.id, seat: "dev-one@far" });
  await shows(page.getByRole("main"), "pending item");
  process.kill(b.pid, "SIGSTOP");
  try {
    await send(a.client(), `dev-one@far@${b.id}`, "second thoughts", { waitMs: 0 });
    await button("Take back").click();
    await shows(region("Outcomes"), "is not canceled yet");
  } finally {
    process.kill(b.pid, "SIGCONT");
  }
  await expect.poll(() => region("Outcomes").innerText()).not.toContain("not canceled yet");
  const line = region("Messages").getByRole("listitem").filter({ hasText: "second thoughts" });
  await expect.poll(() => line.innerText()).toMatch(/delivered|canceled/);
  expect((await region("Outcomes").innerText()).includes("could not be canceled")).toBe(
    (await line.innerText()).includes("delivered"),
  );
});

test("with its own node stopped the page shows the last known state as such, and starts nothing", async () => {
  await send(a.client({ seat: "dev-lead@shop" }), "human@host", "last mail");
  await open("");
  await link("dev-login@shop, up").waitFor();
  await need("last mail").waitFor();
  await a.stop();
  await shows(page.getByRole("alert"), "rig daemon start");
  await shows(region(`host ${b.id}`), "unknown");
  await shows(region(`host ${a.id}`), "Last known state");
  expect(await link("dev-login@shop, up").count()).toBe(1);
  await button("Dismiss", need("last mail")).click();
  await need("last mail").getByRole("alert").waitFor();
  expect(await isListening(a.home)).toBe(false);
  await a.start();
});
