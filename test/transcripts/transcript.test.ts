import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BREAK, RELAUNCHED } from "../../src/features/transcripts/snapshot.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";

let host;
let peer;

const read = async (seat, ...flags) => (await host.json(["transcript", seat, ...flags])).content;
const type = (seat, line) => host.json(["send", seat, "--raw", line]);
const saved = (seat) => readIfThere(join(host.home, "transcripts", seat, "pane"));

async function boot(rig, member = { runtime: "terminal" }) {
  await host.json(["up", host.write(`${rig}.yaml`, rigFile(rig, [{ id: "a", ...member }]))]);
  return `dev-a@${rig}`;
}

beforeAll(async () => {
  [host, peer] = await Promise.all([Host.start(), Host.start()]);
  await peer.link(host);
});
afterAll(() => Promise.all([host.destroy(), peer.destroy()]));

test("it is plain text, outlasts each launch with its last words, and goes with the rig", async () => {
  const script = `trap 'echo bye; exit' TERM HUP; printf '10%%\\r\\033[32m100%%\\033[0m é\\n%0300d\\n' 7; while :; do sleep 9 & wait; done`;
  const seat = await boot("plain", { command: ["sh", "-c", script] });
  const launch = ["100% é", "7".padStart(300, "0")];
  await expect.poll(() => read(seat)).toBe(launch.join("\n"));
  await host.json(["restart", seat]);
  await expect.poll(() => read(seat, "--tail", "1")).toBe(launch[1]);
  await host.json(["down", "plain"]);
  await host.kill();
  const lines = (await read(seat)).split("\n");
  expect(lines.filter((line, index) => line !== lines[index - 1])).toEqual([
    ...launch,
    "bye",
    RELAUNCHED,
    ...launch,
    "bye",
  ]);
  await host.json(["down", "plain", "--delete"]);
  await expect.poll(() => existsSync(join(host.home, "transcripts", seat))).toBe(false);
});

test("more lines than tmux keeps are all there, once, after node and tmux have both died", async () => {
  const seat = await boot("long");
  await type(seat, "seq 1 7000");
  await expect.poll(() => saved(seat), { timeout: 30_000 }).toContain("\n7000\n");
  await type(seat, "seq 7001 14000");
  await expect.poll(() => read(seat, "--grep", "^14000$")).toBe("14000");
  await host.stop();
  host.tmux("kill-server");
  const numbers = Array.from({ length: 14_000 }, (_, n) => n + 1);
  expect(await read(seat, "--grep", "^\\d+$")).toBe(numbers.join("\n"));
  expect(await read(seat, "--grep", "^\\d+000$", "--tail", "2")).toBe("13000\n14000");
});

test("what is cleared before it was saved is kept, once", async () => {
  const clear = String.raw`printf '\033[H\033[2J\033[3J'`;
  const script = `echo one; ${clear}; printf '1%%\\r\\033[1mtwo\\033[0m\\n'; ${clear}; echo three; cat`;
  const seat = await boot("cleared", { command: ["sh", "-c", script] });
  await expect.poll(() => read(seat)).toBe(["one", "two", BREAK, "three"].join("\n"));
  await host.json(["down", "cleared"]);
  expect(await read(seat)).toBe(["one", "two", BREAK, "three"].join("\n"));
});

test("a triple reaches another host, and a bad pattern harms nobody", async () => {
  const seat = await boot("far");
  await type(seat, `echo ${"a".repeat(60)}!`);
  const there = ["transcript", `${seat}@${host.id}`, "--grep"];
  await expect.poll(() => peer.rig([...there, "^a+!"])).toMatchObject({ stdout: `${"a".repeat(60)}!\n` });
  expect(await peer.refusal([...there, "^(a+)+$"])).toMatchObject({ error: "timeout" });
  expect(await peer.refusal([...there, "("])).toMatchObject({ error: "invalid_argument" });
  expect(await peer.refusal(["transcript", `${seat}@nowhere`])).toMatchObject({
    error: "unknown_destination_rig",
    destinationSplit: { host: "nowhere" },
  });
});
