import { execFileSync } from "node:child_process";
import { mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Host } from "../support/host.js";
import { Bench, rigFile, running } from "./support.js";

let bench: Bench;
beforeEach(() => {
  bench = new Bench();
});
afterEach(() => bench.destroy());

const open = (name, argv, rest) =>
  bench.tmux.open({ name, argv, cwd: bench.folder, env: { PATH: process.env.PATH }, ...rest });

test("any text is one argument, also inside a block", async () => {
  const awkward = fc.constantFrom(
    ...`\\"'$~#;{}% -\n\r\t\x1b\x7f07`,
    "#{pane_id}",
    "$HOME",
    "%if",
    "\\\n",
    "%end 1 1 1",
  );
  const unit = fc.oneof(awkward, fc.string({ unit: "binary", minLength: 1, maxLength: 1 }));
  const texts = fc.string({ unit, minLength: 1 }).filter((text) => !text.includes("\0"));
  await fc.assert(
    fc.asyncProperty(texts, fc.boolean(), async (text, nested) => {
      const set = ["set-buffer", "-b", "b", "--", text];
      const save = ["save-buffer", "-b", "b", join(bench.folder, "buffer")];
      await bench.tmux.run(nested ? ["if-shell", "-F", "1", [set]] : set, save);
      expect(bench.file("buffer")).toBe(text);
    }),
    { numRuns: 500 },
  );
});

test("a refused request does not shift the answers to its neighbours", async () => {
  const say = (word) => ["display-message", "-p", word];
  const requests = [[say("a"), say("b")], [["kill-pane", "-t", "%99"], say("never")], [["no-such"]], [say("c")]];
  const results = await Promise.allSettled(requests.map((commands) => bench.tmux.run(...commands)));
  expect(results.map((result) => result.value ?? "refused")).toEqual([["a", "b"], "refused", "refused", ["c"]]);
});

test("a folder, a program, an argument and a variable may hold anything", async () => {
  const odd = `a=b é #{pane_id} #[x] $HOME ";`;
  const cwd = join(bench.folder, odd);
  mkdirSync(cwd);
  symlinkSync("/bin/sh", join(cwd, "sh"));
  const argv = [join(cwd, "sh"), "-c", 'printf "%s|" "$(pwd -P)" "$1" "$ODD" "$TMUX" > ../seen', "sh", odd];
  await open("odd", argv, { cwd, env: { ODD: `${odd}\n` } });
  await expect.poll(() => bench.file("seen")).toBe(`${realpathSync(cwd)}|${odd}|${odd}\n||`);
});

test("a pane reports how its program ended, and keeps its last words", async () => {
  const pane = await open("brief", ["sh", "-c", "echo goodbye; read line; exit 3"]);
  await expect.poll(() => pane.capture(100)).toContain("goodbye");
  await bench.tmux.run(["send-keys", "-t", pane.row.id, "Enter"]);
  await expect.poll(() => pane.ending).toBe("exited with status 3");
  expect(await pane.capture(100)).toContain("goodbye");
});

test("killing a watched pane's session ends its program", async () => {
  const pane = await open("watched", ["sleep", "600"], { watched: true });
  await bench.tmux.run(["kill-session", "-t", "=watched"]);
  await expect.poll(() => [pane.gone, running(pane.row.pid)]).toEqual([true, false]);
});

test("connections that follow each other closely all work", async () => {
  await open("kept", ["sleep", "600"]);
  for (let round = 0; round < 50; round++) {
    await bench.tmux.close();
    bench.tmux = bench.connect();
    expect(await bench.tmux.refresh()).toHaveLength(1);
  }
});

test("tmux survives being used while the node's client is leaving", async () => {
  const pane = await open("kept", ["sleep", "600"]);
  const tmux = (...args) => execFileSync("tmux", ["-S", bench.tmux.socket, ...args], { encoding: "utf8" });
  const client = Number(await pane.expand("#{client_pid}"));
  // A stopped client cannot finish leaving.
  process.kill(client, "SIGSTOP");
  const closed = bench.tmux.close();
  await expect
    .poll(() => tmux("send-keys", "-t", "=kept:", "x") + tmux("ls", "-F", "#{session_attached}"))
    .toBe("0\n0\n");
  process.kill(client, "SIGKILL");
  await closed;
  await expect.poll(() => tmux("ls", "-F", "#{session_name}")).toBe("kept\n");
  bench.tmux = bench.connect();
});

test("removing a pane whose session a person has added a window to harms no other pane", async () => {
  const [kept, visited] = await Promise.all([open("kept", ["sleep", "600"]), open("visited", ["sleep", "600"])]);
  await bench.tmux.run(["new-window", "-d", "-t", "=visited:", "sleep 600"]);
  await bench.tmux.remove([visited]);
  expect([kept.alive, visited.gone]).toEqual([true, true]);
});

test("a lost connection loses no pane, and a lost server loses all", async () => {
  const pane = await open("kept", ["sleep", "600"]);
  const [client, server] = (await pane.expand("#{client_pid} #{pid}")).split(" ").map(Number);
  process.kill(client, "SIGKILL");
  await expect.poll(() => pane.expand("#{client_pid}").then((pid) => Number(pid) !== client)).toBe(true);
  expect(pane.alive).toBe(true);

  process.kill(server, "SIGKILL");
  await expect.poll(() => pane.gone).toBe(true);
  expect((await open("kept", ["sleep", "600"])).alive).toBe(true);
  bench.errors.length = 0;
});

test("a node that is killed while tmux has output for it leaves a server that can still exit", async () => {
  const host = await Host.start();
  try {
    // A command seat's output is watched until it goes quiet, which this one never does.
    await host.json(["up", host.write("loud.yaml", rigFile("loud", [{ id: "one", command: ["yes"] }]))]);
    await host.kill();
    host.tmux("kill-server");
    await expect.poll(() => host.processes()).toEqual([]);
    expect(await host.json(["up", "loud"])).toMatchObject({ status: "running" });
  } finally {
    await host.destroy();
  }
});

test("a pane that is opened during a scan is not taken for closed", async () => {
  await bench.tmux.refresh();
  const scanAndOpen = (_, index) => Promise.all([bench.tmux.refresh(), open(`p${index}`, ["sleep", "600"])]);
  const results = await Promise.all(Array.from({ length: 20 }, scanAndOpen));
  expect(results.filter(([, pane]) => pane.gone)).toEqual([]);
});

test("panes that end together, which makes tmux miss exits, all report their status", async () => {
  const codes = Array.from({ length: 30 }, (_, index) => index);
  const panes = await Promise.all(codes.map((code) => open(`p${code}`, ["sh", "-c", `read line; exit ${code}`])));
  await bench.tmux.run(...panes.map(({ row }) => ["send-keys", "-t", row.id, "Enter"]));
  await expect.poll(() => panes.map(({ row }) => row.exitCode)).toEqual(codes);
});

test("an exit is learned from the system while tmux is frozen", async () => {
  const pane = await open("brief", ["sleep", "600"], { watched: true });
  const server = Number(await pane.expand("#{pid}"));
  process.kill(server, "SIGSTOP");
  try {
    process.kill(pane.row.pid);
    await expect(pane.capture(1)).rejects.toMatchObject({ code: "tmux_unresponsive" });
    await expect.poll(() => pane.alive).toBe(false);
  } finally {
    process.kill(server, "SIGCONT");
  }
  await expect.poll(() => pane.ending).toBe("was killed by signal 15");
});
