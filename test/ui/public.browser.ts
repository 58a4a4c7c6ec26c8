// `rig ui --public-url`, through a reverse proxy with TLS.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";
import jsQR from "jsqr";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addNotifier, ask, Receiver } from "../notifications/support.js";
import { readIfThere } from "../seats/support.js";
import { showItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { freePort } from "../support/ports.js";
import { upStubs } from "../support/seats.js";
import { shows } from "./locators.js";
import { launchBrowser, startUi } from "./support.js";

let host;
let browser;
let phone;
let receiver;
let proxy;
let port;
let address;
let ui;
/** As `tailscale serve` does, it takes the path off and keeps Host; or, as nginx may, the other way round. */
let stripsPath = true;
const logged = [];

/** Like nginx, it holds back an answer until its end, unless that says otherwise. */
function forward(incoming, outgoing) {
  const { url, method } = incoming;
  logged.push(url, incoming.headers.referer);
  const headers = { ...incoming.headers, ...(!stripsPath && { host: `127.0.0.1:${port}` }) };
  const path = stripsPath ? url.replace(/^\/rig/, "") : url;
  const sent = request({ host: "127.0.0.1", port, path, method, headers }, (answer) => {
    outgoing.writeHead(answer.statusCode, answer.headers);
    answer.on("error", () => outgoing.destroy());
    if (answer.headers["x-accel-buffering"] === "no") answer.pipe(outgoing);
    else
      answer.toArray().then(
        (chunks) => outgoing.end(Buffer.concat(chunks)),
        () => {},
      );
  });
  incoming.pipe(sent.on("error", () => outgoing.destroy()));
  outgoing.on("close", () => sent.destroy());
}

const serve = () => startUi(host, { args: ["--no-open", "--port", `${port}`, "--public-url", address.slice(0, -1)] });

async function statusOf(path, headers, method = "GET") {
  const [answer] = await once(
    request({ host: "127.0.0.1", port, path, headers, method, agent: false }).end(),
    "response",
  );
  answer.destroy();
  return answer.statusCode;
}

/** Reads a code as a camera would see it on a dark terminal, where each character is two squares. */
function scan(printed) {
  const rows = printed
    .split("\n")
    .filter((line) => /[█▀▄]/.test(line))
    .flatMap((line) => ["█▀", "█▄"].map((lit) => [...line].map((character) => lit.includes(character))));
  const [width, height] = [rows[0].length * 4, rows.length * 4];
  const pixels = new Uint8ClampedArray(width * height * 4).map((_, byte) =>
    rows[Math.floor(byte / 16 / width)][(Math.floor(byte / 4) % width) >> 2] ? 255 : 0,
  );
  return jsQR(pixels, width, height, { inversionAttempts: "dontInvert" })?.data;
}

beforeAll(async () => {
  [host, browser, receiver, port] = await Promise.all([Host.start(), launchBrowser(), Receiver.start(), freePort()]);
  const selfSigned =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig.localhost -keyout /dev/stdout";
  const pem = execFileSync("sh", ["-c", `openssl ${selfSigned} 2>/dev/null | cat`]);
  proxy = createServer({ key: pem, cert: pem }, forward);
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  address = `https://rig.localhost:${proxy.address().port}/rig/`;
  const member = { id: "main", command: ["sh", "-c", "stty raw -echo; printf ready; exec cat > keys"] };
  [ui] = await Promise.all([serve(), upStubs(host, "shop", [member])]);
  const viewport = { width: 375, height: 740 };
  phone = await browser.newContext({ viewport, hasTouch: true, isMobile: true, ignoreHTTPSErrors: true });
});
afterAll(async () => {
  await Promise.all([browser?.close(), ui?.stop()]);
  proxy?.close().closeAllConnections();
  receiver?.close();
  await host?.destroy();
});

test("a phone signs in once, and answers from a notification's link, also after a restart", async () => {
  const first = await phone.newPage();
  expect((await first.goto(address)).status()).toBe(403);
  await shows(first.locator("body"), "Scan the QR code");
  await first.goto(ui.publicUrl);
  await shows(first.getByRole("main"), "Nothing needs you");
  expect([first.url(), await first.evaluate(() => document.cookie)]).toEqual([address, ""]);
  await first.close();

  const before = ui;
  await ui.stop();
  ui = await serve();
  expect([ui.url, ui.publicUrl]).toEqual([before.url, before.publicUrl]);
  expect(statSync(join(host.home, "ui", "token")).mode & 0o777).toBe(0o600);

  for (const format of ["json", "ntfy", "slack", "discord"])
    await addNotifier(host.client(), format, { url: `${receiver.origin}/topic-${format}`, format });
  await addNotifier(host.client(), "exec", { exec: `cat > ${host.folder}/alert.json` });
  const id = await ask(host.client(), "Ship it?");
  await expect.poll(() => receiver.posts.length).toBe(4);
  const { url, id: alert } = receiver.bodies.find(({ code }) => code);
  expect(url).toBe(`${address}#/alert?host=${host.id}&id=${alert}`);
  const links = receiver.bodies.map(
    (body) => body.url ?? body.click ?? (body.text?.replace("&amp;", "&") ?? body.content).split("\n").at(-1),
  );
  expect(links).toEqual([url, url, url, url]);
  await expect.poll(() => readIfThere(join(host.folder, "alert.json"))).toContain(JSON.stringify(url));

  const chat = await phone.newPage();
  await chat.route("https://chat.localhost/", (route) =>
    route.fulfill({ contentType: "text/html", body: `<a target=_blank href="${url}">Open</a>` }),
  );
  await chat.goto("https://chat.localhost/");
  const [tab] = await Promise.all([phone.waitForEvent("page"), chat.getByRole("link").tap()]);
  await tab.getByLabel("Answer", { exact: true }).fill("Yes, today");
  await tab.getByRole("button", { name: "Answer" }).tap();
  await shows(tab.getByRole("main"), "no longer open");
  expect(JSON.stringify(await showItem(host.client(), id))).toContain("Yes, today");
  expect(logged.join() + JSON.stringify(receiver.bodies)).not.toContain(ui.publicUrl.split("#")[1]);
  await Promise.all([tab.close(), chat.close()]);
});

test("only its own and the public names are served, and a cookie acts only for the page itself", async () => {
  const [{ name, value, ...flags }] = await phone.cookies();
  expect(flags).toMatchObject({ path: "/rig/", httpOnly: true, secure: true, sameSite: "Lax" });
  const own = { cookie: `other=1; ${name}=${value}`, host: "rig.localhost" };
  const statuses = await Promise.all([
    statusOf("/", own),
    statusOf(new URL(ui.url).pathname),
    statusOf("/rig", own),
    statusOf("/", { ...own, host: "other.localhost" }),
    statusOf("/live?q=hosts", { ...own, origin: "https://rig.localhost:1" }),
    statusOf("/answer", own, "POST"),
    statusOf("/app.css", { host: own.host, origin: new URL(address).origin }, "POST"),
    statusOf("/sign-in", { origin: new URL(address).origin }, "POST"),
    statusOf("/app.js", { ...own, cookie: `${name}=x` }),
  ]);
  expect(statuses).toEqual([200, 200, 307, 403, 403, 403, 403, 403, 403]);
});

test("a terminal works through a proxy that rewrites Host, until a new token ends it; the QR code signs in again", async () => {
  stripsPath = false;
  const page = await phone.newPage();
  await page.goto(`${address}#/seat?host=${host.id}&seat=dev-main@shop`);
  await page.getByRole("link", { name: "terminal" }).tap();
  await page.locator(".xterm-rows", { hasText: "ready" }).waitFor();
  await page.locator(".terminal-keys").getByRole("button", { name: "Tab", exact: true }).tap();
  await expect.poll(() => readIfThere(join(host.folder, "keys"))).toBe("\t");

  const { stdout, stderr } = await host.rig(["ui", "--new-token"]);
  expect(stderr).toContain("no longer works");
  expect(await statusOf(new URL(ui.url).pathname)).toBe(403);
  await page.getByText("The connection to").waitFor();
  expect((await page.reload()).status()).toBe(403);
  await page.goto(ui.publicUrl);
  await shows(page.getByRole("status"), "not signed in");
  const link = scan(stdout);
  expect(link).toBe(stdout.split("\n")[0]);
  await page.goto(link);
  await shows(page.getByRole("main"), "Nothing needs you");
});

test("a port in use and a URL with no port are refused, http is warned of, and links end with the server", async () => {
  const plain = async () => {
    const args = ["--no-open", "--port", `${await freePort()}`, "--public-url", "http://box.example.com"];
    return (await (await startUi(host, { args })).stop()).written;
  };
  const [inUse, portless, bad] = await Promise.all([
    host.refusal(["ui", "--no-open", "--port", `${port}`]),
    host.refusal(["ui", "--no-open", "--public-url", address]),
    host.refusal(["ui", "--no-open", "--port", `${port}`, "--public-url", "box.example.com", "--new-token"]),
  ]);
  expect([inUse.error, portless.hint]).toEqual(["port_in_use", expect.stringContaining("--port")]);
  expect(bad).toMatchObject({ error: "invalid_argument", hint: expect.stringContaining("https://") });
  expect(await plain()).toContain("Traffic to box.example.com is not encrypted");
  await ui.stop();
  await ask(host.client(), "And now?");
  await expect.poll(() => receiver.posts.filter(({ text }) => text.includes("And now?")).length).toBe(4);
  expect(JSON.stringify(receiver.bodies.slice(-4))).not.toMatch(/rig\.localhost|example\.com/);
});
