import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { locateProgram } from "../../src/platform/process/find-program.js";
import { silenceProblem } from "../../src/platform/tmux/health.js";
import { gives, Pipeline, sh } from "../pipeline/support.js";
import { bodyOf, received, startLoggingHost, upStubs } from "../support/seats.js";

const SEAT = "dev-one@shop";
let host;
let server;
beforeAll(async () => {
  host = await startLoggingHost();
  await upStubs(host, "shop", ["one"]);
  server = Number(host.tmux("display-message", "-p", "#{pid}"));
});
afterAll(async () => {
  process.kill(server, "SIGCONT");
  await host.destroy();
});

const bodies = () => received(host, SEAT).map(bodyOf);
const finding = async () =>
  (await host.json(["doctor"], { code: 1 })).checks.find(({ name }) => name === "tmux server");

test("a server that is only slow is given ten seconds", async () => {
  const socket = join(host.home, "tmux.sock");
  expect(await silenceProblem(socket, 9000)).toBeUndefined();
  expect((await silenceProblem(socket, 30_000)).hint).toContain(`kill -9 ${server}`);
});

test("while tmux is frozen, commands answer and the node restarts; each message then arrives once", async () => {
  const pipeline = new Pipeline(host, [sh("waits", `echo >> ran; until [ -e go ]; do sleep 0.05; done; ${gives(1)}`)]);
  await pipeline.call("up");
  await pipeline.wrote("ran");
  process.kill(server, "SIGSTOP");
  // The first is on its way to tmux when the silence is noticed.
  for (const text of ["first", "second"]) await host.json(["send", SEAT, text]);
  expect(await host.refusal(["capture", SEAT])).toMatchObject({ error: "tmux_unresponsive" });
  expect(await finding()).toMatchObject({ fix: expect.stringContaining(`kill -CONT ${server}`) });

  await host.stop();
  await host.start();
  expect(await host.json(["ps"])).toMatchObject([{ status: "running" }]);
  expect(JSON.stringify(await host.json(["inbox"]))).not.toContain(SEAT);
  expect(await host.refusal(["down", "shop"])).toMatchObject({ error: "tmux_unresponsive" });
  expect(await host.json(["send", SEAT, "third"])).toMatchObject({ status: "held" });

  process.kill(server, "SIGCONT");
  expect(await host.json(["send", SEAT, "last", "--verify"])).toMatchObject({ status: "delivered" });
  await expect.poll(bodies).toEqual(["first", "second", "third", "last"]);
  pipeline.write("go");
  expect((await pipeline.end()).steps.waits).toMatchObject({ attempts: 1, output: 1 });
  await expect.poll(() => host.tmux("list-sessions").match(/_node-/g)).toHaveLength(1);
});

const newer = locateProgram("tmux-newest", "/", process.env.PATH);
const acrossVersions =
  newer && /^tmux 3\.[2-5]\b/.test(execFileSync("tmux", ["-V"], { encoding: "utf8" }).replace(/\D+$/, ""));

test.runIf(acrossVersions)("seats go on after tmux is upgraded across 3.6 (needs tmux-newest on PATH)", async () => {
  const bin = join(host.folder, "upgraded");
  mkdirSync(bin);
  symlinkSync(newer, join(bin, "tmux"));
  await host.stop();
  host.env.PATH = [bin, host.env.PATH].join(delimiter);
  await host.start();
  expect(await finding()).toMatchObject({ fix: expect.stringContaining(`kill -9 ${server}`) });
  expect(await host.json(["send", SEAT, "upgraded", "--verify"])).toMatchObject({ status: "delivered" });
  expect((await new Pipeline(host, [sh("a", gives(1))]).run()).status).toBe("succeeded");
});
