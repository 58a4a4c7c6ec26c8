import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { credentials, makeClientConstructor } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { service as healthService } from "grpc-health-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { nodeSocket } from "../../src/api/home.js";
import { packagePath } from "../../src/base/programs.js";
import { procFile } from "../../src/platform/process/processes.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";

let host;
beforeAll(async () => {
  host = await Host.create({ database: "embedded", homeName: `a home/${"très-long-".repeat(15)}` });
  host.env.DATABASE_URL = "postgres://the-users-own-app.invalid/db";
  await host.start();
});
afterAll(() => host?.destroy());

const connect = (service) =>
  new (makeClientConstructor(service, ""))(`unix:${nodeSocket(host.home)}`, credentials.createInsecure());

test("a long home works and is private, and plain DATABASE_URL is ignored", async () => {
  expect(await host.json(["daemon", "status"])).toMatchObject({ running: true, home: host.home, database: "embedded" });
  expect([statSync(host.home).mode & 0o777, statSync(join(host.home, "settings.json")).mode & 0o777]).toEqual([
    0o700, 0o600,
  ]);
});

test("a start logs no warning, of ours or of Node's", () => {
  const lines = readFileSync(join(host.home, "node.log"), "utf8").trim().split("\n");
  expect(lines.filter((line) => !line.startsWith('{"level":"info"'))).toEqual([]);
});

test.runIf(process.platform === "linux")("the node's malloc settings do not reach a seat", async () => {
  const own = await Host.create();
  onTestFinished(() => own.destroy());
  // The seats of a declared rig inherit the node's environment.
  own.env.OPENRIG_RIGS = own.write("rig.yaml", rigFile("plain", [{ id: "shell", runtime: "terminal" }]));
  await own.start();
  const having = (text) => own.processes().filter((pid) => procFile(pid, "environ").includes(text));
  await expect.poll(() => having("OPENRIG_SESSION_NAME=dev-shell@plain")).not.toEqual([]);
  expect(having("GLIBC_TUNABLES")).toEqual([own.pid]);
});

test("standard gRPC tools find health and reflection on the socket", async () => {
  const health = connect(healthService);
  expect(await new Promise((resolve) => health.check({ service: "" }, (_error, answer) => resolve(answer)))).toEqual({
    status: "SERVING",
  });
  health.close();

  const proto = packagePath("node_modules/@grpc/reflection/build/proto/grpc/reflection/v1/reflection.proto");
  const reflection = connect(loadSync(proto)["grpc.reflection.v1.ServerReflection"]);
  const stream = reflection.ServerReflectionInfo();
  stream.end({ listServices: "*" });
  const [answer] = await once(stream, "data");
  expect(answer.listServicesResponse.service).toContainEqual({ name: "rigmesh.v1.QueueService" });
  reflection.close();
});

test("starting twice is fine, but not with settings that the running node lacks", async () => {
  expect(await host.json(["daemon", "start"])).toMatchObject({ pid: host.pid });
  expect(await host.refusal(["daemon", "start", "--port", "1"])).toMatchObject({ error: "node_already_running" });
});

test("mistakes have one shape: JSON on stdout if asked, else a sentence and a next step on stderr", async () => {
  expect(await host.refusal(["queue", "lsit"])).toEqual({
    error: "invalid_argument",
    message: expect.any(String),
    hint: expect.stringContaining("list"),
  });
  expect(await host.rig(["queue", "show", "nope"])).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^There is no item nope.*\.\nSee .*\n$/),
  });
  expect((await host.rig(["send", "--help"])).stdout).toContain("Examples:");
  const { checks } = await host.json(["doctor"]);
  for (const name of ["tmux", "git"]) expect(checks).toContainEqual(expect.objectContaining({ name, status: "ok" }));
});

test("events are followed through a restart, and following does not start a stopped node", async () => {
  const follower = host.spawn(["events", "--follow", "--json", "--after", "0", "--kind", "message."]);
  const seen = [];
  createInterface({ input: follower.stdout }).on("line", (line) => seen.push(JSON.parse(line).subject));
  try {
    await host.json(["send", "human@host", "x", "--id", "before"]);
    await expect.poll(() => seen).toEqual(["before"]);
    await host.stop();
    expect(await host.json(["daemon", "status"], { code: 2 })).toMatchObject({ error: "node_unreachable" });
    await host.json(["send", "human@host", "x", "--id", "after"]);
    await expect.poll(() => seen).toEqual(["before", "after"]);
  } finally {
    follower.kill();
    await once(follower, "close");
  }
});

test.runIf(process.env.RIG_TEST_POSTGRES)("a home never comes up on another database by accident", async () => {
  const other = await Host.create({ database: "server" });
  const env = { OPENRIG_DATABASE_URL: other.env.OPENRIG_DATABASE_URL };
  onTestFinished(() => other.destroy());
  await host.stop();
  expect(await host.refusal(["daemon", "start"], { env })).toMatchObject({ error: "identity_mismatch" });
  expect(await host.json(["host", "id"], { env })).toMatchObject({ id: host.id });
});
