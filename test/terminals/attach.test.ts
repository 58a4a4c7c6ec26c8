// `rig attach` to a seat on another host, from a real terminal: a pane of the test's own tmux.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { HostRpc } from "../../src/api/services.js";
import { programPath } from "../../src/base/programs.js";
import { SeatTerminal } from "../../src/clients/core/terminal.js";
import { allProcesses } from "../../src/platform/process/processes.js";
import { Bench, readIfThere } from "../seats/support.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { received, startLoggingHost, upStubs } from "../support/seats.js";

/** Colours, a bare line feed, mouse reports and bracketed paste; then it records what it is sent. */
const recorder = (id) => ({
  id,
  command: [
    "sh",
    "-c",
    `stty raw -echo; printf '\\033[?1000h\\033[?1006h\\033[?2004h\\033[38;2;1;2;3mcafé 界\\033[m'; exec cat > ${id}`,
  ],
});
const MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_flag} #{keypad_cursor_flag}";

let laptop;
let server;
let terminals;
beforeAll(async () => {
  [laptop, server] = await Promise.all([Host.start(), startLoggingHost()]);
  terminals = new Bench();
  const flood = { id: "flood", command: ["sh", "-c", "read go; exec od -An -tx1 /dev/urandom"] };
  await Promise.all([
    laptop.link(server),
    upStubs(server, "far", [...["keys", "idle", "late"].map(recorder), "stub", flood]),
  ]);
});
afterAll(async () => {
  await terminals.destroy();
  await Promise.all([laptop.destroy(), server.destroy()]);
});

const allow = (manage) => server.client().call(HostRpc.allow, { id: laptop.id, manage });
const visitors = () =>
  server.tmux("list-clients", "-F", "#{?client_control_mode,,#{session_name}}").split("\n").filter(Boolean);
const sizeOf = (seat) => server.tmux("display-message", "-p", "-t", `=${seat}:`, "#{pane_width}x#{pane_height}").trim();
const typed = (id) => readIfThere(join(server.folder, id));

/** Attaches from a shell, which then says the command's status and whether the terminal's settings are as before. */
async function visit(id, shows, from = laptop, target = `dev-${id}@far@${server.id}`) {
  const script = 'was=$(stty -g); "$@"; echo "status $? $(test "$was" = "$(stty -g)" && echo restored)"; exec cat';
  const argv = ["sh", "-c", script, "sh", process.execPath, programPath("rig"), "attach", target];
  const env = { ...from.env, TERM: "xterm-256color", COLORTERM: "truecolor" };
  const pane = await terminals.tmux.open({ name: randomBytes(4).toString("hex"), argv, cwd: "/", env });
  const run = (command, ...rest) => terminals.tmux.run([command, "-t", pane.row.id, ...rest]);
  const screen = () => pane.capture(100);
  await expect.poll(screen).toContain(shows);
  return {
    pane,
    run,
    screen,
    type: (keys) => run("send-keys", "-l", keys),
    pid: async () => (await allProcesses({ environments: false })).find(({ parent }) => parent === pane.row.pid).pid,
    async ends(status, message) {
      await expect.poll(screen).toContain(`status ${status} restored`);
      expect(await screen()).toContain(message);
      expect(await pane.expand(MODES)).toBe("0 1 0 0 0");
    },
  };
}

test("it needs manage, and is thrown out when that is taken back", async () => {
  await (await visit("idle", "status")).ends(1, `rig host allow ${laptop.id} manage`);
  await allow(true);
  const visitor = await visit("idle", "café 界");
  await allow(false);
  await visitor.type("late");
  await visitor.ends(1, `does not let ${laptop.id} manage it`);
  await expect.poll(visitors).toEqual([]);
  expect(typed("idle")).toBe("");
  await allow(true);
});

test("size, colours, keys, the mouse and a long paste arrive, and Ctrl-b d leaves", async () => {
  const visitor = await visit("keys", "café 界");
  expect((await visitor.run("capture-pane", "-p", "-e"))[0]).toContain("\x1b[38;2;1;2;3mcafé");
  await visitor.run("resize-window", "-x", "61", "-y", "17");
  await expect.poll(() => sizeOf("dev-keys@far")).toBe("61x16");
  await expect.poll(() => visitor.pane.expand(MODES)).toBe("1 1 1 1 1");

  await visitor.type("é界\x03\x04\x1a\x1b[27;2;13~\r\x1b[<0;5;3M");
  const keys = "é界\x03\x04\x1a\x1b[13;2u\r\x1b[<0;5;3M";
  await expect.poll(() => typed("keys")).toBe(keys);
  const text = "pasted é\r".repeat(10_000);
  await terminals.tmux.run(["set-buffer", text]);
  await visitor.run("paste-buffer", "-p");
  await expect.poll(() => typed("keys").length).toBe(keys.length + text.length + 12);
  expect(typed("keys")).toBe(`${keys}\x1b[200~${text}\x1b[201~`);

  await visitor.type("\x02d");
  await visitor.ends(0, "[detached (from session dev-keys@far)]");
  await expect.poll(() => sizeOf("dev-keys@far")).toBe("200x50");
});

test("a message waits behind a visitor's draft, and Ctrl-b Ctrl-z detaches", async () => {
  const visitor = await visit("stub", "dev-stub@far");
  await visitor.type("half a line");
  await expect.poll(visitor.screen).toContain("half a line");
  await send(server.client(), "dev-stub@far", "from the node", { waitMs: 200 });
  await visitor.type("\r");
  await expect
    .poll(() => received(server, "dev-stub@far"))
    .toEqual(["half a line", expect.stringContaining("from the node")]);
  await visitor.type("\x02\x1a");
  await visitor.ends(0, "detached");
});

test("a terminal that says too late what it is types nothing", async () => {
  const terminal = new SeatTerminal(server.home, { target: "dev-late@far", type: "xterm-256color", trueColor: true });
  let draws = 0;
  const shown = (async () => {
    for await (const data of terminal.screen()) if (data.includes("café")) draws++;
  })();
  await expect.poll(() => draws).toBeGreaterThan(0);
  // tmux waits 5 s at most, and gives no sign of its own when it stops.
  await sleep(5200);
  await terminal.type(Buffer.from("\x1b[?1;2ca\x1b[>0;276;0c\x1bP>|xterm.js(6.0)\x1b\\é"));
  await expect.poll(() => typed("late")).toContain("é");
  expect(typed("late")).toBe("aé");
  terminal.close();
  await shown;
  await expect.poll(visitors).toEqual([]);
});

test("a rig across hosts needs no host in the name", async () => {
  await upStubs(laptop, "wide", [{ id: "away", runtime: "stub", host: server.id }]);
  for (const visitor of await Promise.all(
    ["dev-away@wide", "wide"].map((name) => visit("", "[dev-away@wide]", laptop, name)),
  )) {
    await visitor.type("\x02d");
    await visitor.ends(0, "detached");
  }
});

test("a viewer that stops reading a flood holds up nobody", async () => {
  const size = { columns: 300, rows: 100 };
  const open = { target: "dev-flood@far", host: server.id, type: "", trueColor: false, size };
  const stalled = new SeatTerminal(laptop.home, open);
  const screen = stalled.screen();
  await screen.next();
  await stalled.type(Buffer.from("\r"));
  const discarded = () => Math.max(...server.tmux("list-clients", "-F", "#{client_discarded}").split("\n").map(Number));
  await expect.poll(discarded).toBeGreaterThan(0);
  await send(laptop.client(), `dev-stub@far@${server.id}`, "past the flood");
  await expect.poll(() => received(server, "dev-stub@far").at(-1)).toContain("past the flood");
  await stalled.type(Buffer.from("\x03"));
  await expect.poll(() => server.tmux("display-message", "-p", "-t", "=dev-flood@far:", "#{pane_dead}")).toBe("1\n");
  stalled.close();
  await expect.poll(visitors).toEqual([]);
});

test("a signal restores the terminal, and no end leaves a client behind or types anything", async () => {
  const [ended, killed] = await Promise.all([visit("idle", "café"), visit("idle", "café")]);
  process.kill(await ended.pid(), "SIGTERM");
  process.kill(await killed.pid(), "SIGKILL");
  await ended.ends(143, "because of SIGTERM");
  await expect.poll(visitors).toEqual([]);

  const third = await Host.start();
  try {
    await server.link(third);
    await server.json(["host", "allow", third.id, "manage"]);
    const [far, near] = await Promise.all([visit("idle", "café"), visit("idle", "café", third)]);
    await third.kill();
    await near.ends(2, "This host's node has stopped");
    await terminals.tmux.remove([near.pane]);
    await expect.poll(visitors).toEqual(["dev-idle@far"]);
    await server.kill();
    await far.ends(1, `The link to ${server.id} was lost`);
  } finally {
    await third.destroy();
  }
  await expect.poll(visitors).toEqual([]);
  expect(typed("idle")).toBe("");
});
