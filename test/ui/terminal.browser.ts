import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { readIfThere } from "../seats/support.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";
import { launchBrowser, startUi } from "./support.js";

/** Prints colours, markup, a link and a write to the clipboard, past tmux too; then it records what it is sent. */
const PRINTED = [
  "\\033[38;2;250;120;30mcafé 界\\033[m \\033[32mgreen\\033[m <img src=x onerror=alert(1)>",
  "\\033]8;;javascript:alert(1)\\007link\\033]8;;\\007\\033]52;c;c3RvbGVu\\007",
  "\\033Ptmux;\\033\\033]52;c;c3RvbGVu\\007\\033\\\\",
].join(" ");
const member = { id: "main", command: ["sh", "-c", `stty raw -echo; printf '${PRINTED}'; exec cat > keys`] };

let laptop;
let server;
let browser;
let ui;
beforeAll(async () => {
  [laptop, server, browser] = await Promise.all([Host.start(), Host.start(), launchBrowser()]);
  [ui] = await Promise.all([
    startUi(laptop),
    laptop.link(server),
    upStubs(laptop, "near", [member]),
    upStubs(server, "far", [member]),
  ]);
});
afterAll(async () => {
  await browser.close();
  await ui.stop();
  await Promise.all([laptop.destroy(), server.destroy()]);
});

const typed = (host) => readIfThere(join(host.folder, "keys"));
const visitors = (host) => host.tmux("list-clients", "-F", "#{?client_control_mode,,#{client_width}}").trim();

async function open(url, host, seat, options = {}) {
  const page = await (await browser.newContext(options)).newPage();
  const seen = { problems: [], paths: [] };
  page.on("console", (message) => message.type() === "error" && seen.problems.push(message.text()));
  page.on("pageerror", (error) => seen.problems.push(error.message)).on("dialog", () => seen.problems.push("dialog"));
  page.on("request", (sent) => seen.paths.push(new URL(sent.url()).pathname.split("/").at(-1)));
  await page.goto(`${url}#/seat?host=${host.id}&seat=${seat}`);
  await page.locator("pre", { hasText: "café" }).waitFor();
  expect(seen.paths).not.toContain("terminal.js");
  return { page, seen, tab: page.getByRole("link", { name: "terminal" }) };
}

test("a local seat, by keyboard, under the page's security policy", async () => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const { page, seen, tab } = await open(ui.url, laptop, "dev-main@near", { permissions });
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  laptop.tmux("set-option", "-g", "set-clipboard", "on");
  await tab.focus();
  await page.keyboard.down("Enter");
  await page.locator(".xterm-rows", { hasText: "café" }).waitFor();
  // The Enter that opened it is still held, and is not typed.
  for (const step of ["down", "up"]) await page.keyboard[step]("Enter");
  const colourOf = (text) =>
    page.locator(".xterm-rows span", { hasText: text }).evaluate((span) => getComputedStyle(span).color);
  // tmux draws the screen several times as it learns about the terminal, and each time replaces these elements.
  await expect.poll(() => Promise.all(["caf", "gr"].map(colourOf))).toEqual(["rgb(250, 120, 30)", "rgb(78, 154, 6)"]);
  expect(await page.locator(".xterm-rows").innerText()).toContain("<img src=x onerror=alert(1)>");
  laptop.tmux("run-shell", `printf '${PRINTED}' > ${laptop.tmux("list-clients", "-F", "#{client_tty}").trim()}`);
  const link = page.locator(".xterm-rows").getByText("link").last();
  const { x, y, width, height } = await vi.waitUntil(() => link.boundingBox(), 30_000);
  await page.mouse.click(x + width / 2, y + height / 2);

  await page.keyboard.type("1t/é");
  for (const key of ["Escape", "x", "Tab", "Control+c", "Shift+Enter", "Control+Shift+V"])
    await page.keyboard.press(key);
  for (const step of ["down", "down", "up"]) await page.keyboard[step]("Enter");
  await expect.poll(() => typed(laptop)).toBe("1t/é\x1bx\t\x03\x1b[13;2umine\r\r");
  const wide = Number(visitors(laptop));
  await page.setViewportSize({ width: 500, height: 700 });
  await expect.poll(() => Number(visitors(laptop))).toBeLessThan(wide);

  await page.keyboard.press("F6");
  expect(await page.locator(":focus").innerText()).toBe("Ctrl");
  await page.keyboard.press("Enter");
  await page.keyboard.type("bd");
  await page.getByText("The terminal is closed.").waitFor();
  expect(visitors(laptop)).toBe("");
  await page.getByRole("button", { name: "Open it again" }).click();
  await expect.poll(() => visitors(laptop)).not.toBe("");
  expect(seen.problems).toEqual([]);
  await page.close();
  await expect.poll(() => visitors(laptop)).toBe("");
});

test("another host's seat, on a phone, through a proxy that knows only plain requests", async () => {
  const { port, pathname } = new URL(ui.url);
  const proxy = createServer((incoming, outgoing) => {
    const { url: path, method, headers } = incoming;
    const sent = request({ host: "127.0.0.1", port, path, method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(sent.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => sent.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const phone = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };
  const { page, tab } = await open(
    `http://127.0.0.1:${proxy.address().port}${pathname}`,
    server,
    "dev-main@far",
    phone,
  );
  await tab.tap();
  await page.getByText(`rig host allow ${laptop.id} manage`).waitFor();
  await server.json(["host", "allow", laptop.id, "manage"]);
  await page.getByRole("button", { name: "Open it again" }).tap();
  await page.locator(".xterm-rows", { hasText: "café" }).waitFor();
  const keys = page.locator(".terminal-keys");
  for (const name of ["Tab", "Up", "Ctrl"]) await keys.getByRole("button", { name, exact: true }).tap();
  await page.keyboard.insertText("c");
  await page.keyboard.insertText("c");
  await keys.getByRole("button", { name: "Escape" }).tap();
  await expect.poll(() => typed(server)).toBe("\t\x1b[A\x03c\x1b");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);

  await server.kill();
  await page.getByText(`The link to ${server.id} was lost`).waitFor();
  proxy.close().closeAllConnections();
});

test("a terminal opens only for the page itself", async () => {
  const post = (base, headers) => fetch(`${base}terminal?seat=dev-main@near`, { method: "POST", headers });
  expect((await post(ui.url, { origin: "http://example.com" })).status).toBe(403);
  expect((await post(new URL("/", ui.url).href)).status).toBe(403);
  expect((await fetch(`${ui.url}terminal?seat=dev-main@near`)).status).toBe(404);
  expect(visitors(laptop)).toBe("");
});
