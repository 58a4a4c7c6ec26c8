import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { runProcess } from "../../src/platform/process/run.js";
import { PAGES } from "../docs/pages.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";

const missing = spawnSync("grpcurl", ["-version"]).error !== undefined;
if (missing && process.env.REQUIRE_GRPCURL) throw new Error("REQUIRE_GRPCURL is set, but grpcurl was not found.");
if (missing) console.warn("No grpcurl here: the tests with a stock gRPC client are skipped.");

describe.skipIf(missing)("a stock gRPC client", () => {
  let a;
  let b;
  beforeAll(async () => {
    [a, b] = await Promise.all([Host.start(), Host.start()]);
    await Promise.all([a.link(b), ...[a, b].map((host) => upStubs(host, "shop", ["qa"]))]);
  });
  afterAll(() => Promise.all([a.destroy(), b.destroy()]));

  const argv = (words, request, headers = []) => [
    "-plaintext",
    ...(request ? ["-d", JSON.stringify(request)] : []),
    ...headers.flatMap((header) => ["-H", header]),
    `unix://${join(a.home, "node.sock")}`,
    ...words,
  ];
  const grpcurl = (...args) => runProcess(["grpcurl", ...argv(...args)], { timeoutMs: 60_000 });
  const call = async (method, ...rest) => {
    const { stdout, stderr } = await grpcurl([`rigmesh.v1.${method}`], ...rest);
    return stderr || JSON.parse(stdout);
  };

  test("runs the page's example", async () => {
    const { code } = PAGES.find(({ path }) => path === "docs/grpc.md").blocks[0];
    const { stdout, stderr } = await runProcess(["sh", "-ec", code], { env: a.env, timeoutMs: 60_000 });
    expect(stderr).toBe("");
    expect(stdout).toContain("optional string summary = 4;");
    expect(stdout).toMatch(/"qitemId": "qitem-\d+-\w+"[\s\S]*"state": "in-progress"[\s\S]*"kind": "queue.in-progress"/);
  });

  test("can describe every service, and check health", async () => {
    const { stdout, stderr } = await grpcurl(["describe"]);
    expect(stderr).toBe("");
    expect(stdout).toContain("// Claims the caller's most urgent, oldest items.");
    expect(stdout).not.toContain("PeerService");
    expect((await grpcurl(["grpc.health.v1.Health/Check"])).stdout).toContain("SERVING");
  });

  test("gets a true status, with the sentence in it", async () => {
    const create = (more, headers) =>
      call("QueueService/Create", { destination: { seat: "dev-qa@shop" }, ...more }, headers);
    expect(await call("QueueService/Show", { id: "nothing" })).toMatch(/Code: NotFound\s+Message: .*nothing.*\. /);
    expect(await create({ body: "x", priority: "soon" })).toContain("Code: InvalidArgument");
    await create({ id: "one", body: "x" });
    expect(await create({ id: "one", body: "y" })).toContain("Code: AlreadyExists");
    expect(await create({ body: "x" }, ["rig-seat: dev-qa@shop", "rig-seat-token: no"])).toContain("Unauthenticated");
    expect(await create({ body: "x" }, ["rig-hots: b"])).toContain('Did you mean "rig-host"?');
    expect(await call("SeatService/Down", { name: "shop" }, [`rig-host: ${b.id}`])).toContain("PermissionDenied");
  });

  test("watches a linked host's events as they happen", async () => {
    const send = (body) => call("MessageService/Send", { target: { seat: "dev-qa@shop", host: b.id }, body });
    const request = { after: 0, kinds: ["message.delivered"] };
    const watch = spawn("grpcurl", argv(["rigmesh.v1.EventService/Watch"], request, [`rig-host: ${b.id}`]));
    let seen = "";
    watch.stdout.on("data", (chunk) => {
      seen += chunk;
    });
    try {
      for (const count of [1, 2]) {
        expect(await send(`number ${count}`)).toBeTypeOf("object");
        await expect.poll(() => seen.split('"message.delivered"').length - 1).toBe(count);
      }
    } finally {
      watch.kill();
      await once(watch, "close");
    }
  });
});
