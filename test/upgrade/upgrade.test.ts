import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { packagePath, programPath } from "../../src/base/programs.js";
import { shell } from "../runs/support.js";
import { DATABASES, Host } from "../support/host.js";
import { arrival, as, upStubs } from "../support/seats.js";
import { buildRelease, RELEASE_IS_KNOWN } from "./release.js";

const WORKER = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, input } = JSON.parse(line);
  console.log("counting");
  console.log(JSON.stringify({ id, output: input.length }));
})`;
const MAIN = "dev-main@shop";

test("the released migration is as it was", () => {
  const text = readFileSync(packagePath("src/platform/store/migrations/0000_schema.sql"));
  expect(createHash("sha256").update(text).digest("hex")).toBe(
    "c7d7eff56e2d971b39ceaaac90bb0db5ca2646f6e0022ceb1a03e597c405bdeb",
  );
});

describe.skipIf(!RELEASE_IS_KNOWN)("from the release", () => {
  let released;
  beforeAll(async () => {
    released = join(await buildRelease(), "dist", "bin", "rig.cjs");
  }, 600_000);

  describe.each(DATABASES)("on the %s database", (database) => {
    let host;
    let peer;
    let tools;
    const hosts = [];
    const made = {};

    async function create(kind) {
      // The release makes its own embedded database.
      const created = await Host.create({ database: kind === "embedded" ? "fresh" : kind });
      created.env.RIGMESH_STUB_LOG = created.folder;
      hosts.push(created);
      return created;
    }
    const startReleased = async (kind) => Object.assign(await create(kind), { program: released }).start();
    const item = async (destination, body, ...more) =>
      (await host.json(["queue", "create", "--destination", destination, "--body", body, ...more])).qitemId;
    const flow = (name, steps) => host.write(`${name}-flow.yaml`, JSON.stringify({ metadata: { name }, steps }));
    const status = async (id) => (await host.json(["get", id])).status;

    /** What must read the same before and after. Later builds may add fields. */
    async function stored(reader) {
      const pick = (rows, ...keys) => rows.map((row) => keys.map((key) => row[key]));
      const [items, history, run, inbox, outbox, state, chat, log] = await Promise.all(
        [
          ["queue", "list", "-a", "-A"],
          ["queue", "transitions", made.claimed],
          ["get", made.failed],
          ["inbox"],
          ["outbox"],
          ["state", "get", "T1", "plan"],
          ["chatroom", "history", "shop"],
          ["logs", "--task", made.counted],
        ].map((args) => reader.rig([...args, "--json"]).then(({ stdout, stderr }) => JSON.parse(stdout || stderr))),
      );
      const entries = inbox.filter(({ kind }) => kind !== "seat" && kind !== "host");
      return {
        items: pick(items, "qitemId", "state", "body", "result", "tsCreated", "destinationSession"),
        history: pick(history, "state", "note", "actorSession"),
        run: [run.status, run.startedAt, Object.keys(run.steps), run.steps.first.output],
        inbox: pick(entries, "kind", "at", "from").sort(),
        outbox: pick(outbox, "id", "kind", "host", "preview").sort(),
        state,
        chat: pick(chat, "sender", "body"),
        log: JSON.stringify(log).includes("counting"),
      };
    }

    /** The release's MCP server, as an agent's seat keeps it. */
    function startTools() {
      const child = host.spawn(["mcp", "serve"], as(MAIN));
      const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
      let id = 0;
      const ask = async (method, params) => {
        child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`);
        return JSON.parse((await lines.next()).value).result;
      };
      const clientInfo = { name: "test", version: "1" };
      const ready = ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
      const call = async (name, input) => {
        await ready;
        return JSON.parse((await ask("tools/call", { name, arguments: input })).content[0].text);
      };
      return { call, end: () => child.stdin.end() };
    }

    test("the release leaves open items, runs, mail and a waiting outbox", async () => {
      [host, peer] = await Promise.all([startReleased(database), startReleased(DATABASES.at(-1))]);
      const count = { id: "count", runtime: "worker", command: [process.execPath, "-e", WORKER] };
      await Promise.all([host.link(peer), upStubs(host, "shop", ["main", count]), upStubs(peer, "far", ["qa"])]);
      tools = startTools();
      made.copy = await item(`dev-qa@far@${peer.id}`, "lives on the peer");
      await peer.stop();
      [made.claimed, made.blocked, made.question, made.counted] = await Promise.all([
        item(MAIN, "claimed é\u{1F600}"),
        item(MAIN, "blocked"),
        item("human@host", "Which colour?"),
        item("dev-count@shop", "four"),
      ]);
      const ask = { name: "ask", action: "agent", config: { to: MAIN, prompt: "Review it" } };
      const failing = [
        shell("first", "echo kept $API_KEY; echo noted >&2"),
        shell("second", 'test -e mended && echo "$API_KEY" {{ state.steps.first.output.stdout }} > got', {
          depends_on: ["first"],
        }),
      ];
      [{ id: made.waiting }, { id: made.failed }] = await Promise.all([
        host.json(["run", flow("waiting", [ask]), "--detach"]),
        host.json(["run", flow("failing", failing)], { code: 1, env: { API_KEY: "the-run-own-key" } }),
        host.json(["run", flow("asking", [shell("ask", "exit 1", { on_failure: "fallback_to_human" })]), "--detach"]),
        tools.call("rig_queue_claim", { id: made.claimed, note: "mine" }),
        tools.call("rig_queue_block", { id: made.blocked, on: "human@host", note: "Which region?" }),
        host.json(["send", "human@host", "good night"], as(MAIN)),
        host.json(["send", `dev-qa@far@${peer.id}`, "waited in the outbox"]),
        item(`dev-qa@far@${peer.id}`, "an item that waited"),
        host.json(["state", "put", "T1", "plan", "--payload", '{"steps": 3}']),
        host.json(["chatroom", "send", "shop", "hello all"]),
      ]);
      await expect.poll(async () => (await host.json(["queue", "show", made.counted])).state).toBe("done");
      await expect.poll(async () => (await stored(host)).inbox).toHaveLength(6);
      made.before = await stored(host);
      made.panes = host.tmux("list-panes", "-a", "-F", "#{pane_pid}");
      await host.json(["backup", "released.gz"]);
      await host.stop();
    });

    afterAll(async () => {
      tools?.end();
      await Promise.all(hosts.map((each) => each.destroy()));
    });

    test("its backup opens whole", async () => {
      const restored = await create(DATABASES.at(-1));
      await restored.json(["backup", "restore", join(host.folder, "released.gz")]);
      expect(await stored(restored)).toEqual(made.before);
      await restored.kill();
    });

    test("its home and database open whole", async () => {
      const { id } = host;
      host.program = programPath("rig");
      expect((await host.start()).id).toBe(id);
      expect(await stored(host)).toEqual(made.before);
    });

    test("its seats go on working, with the tools that they started with", async () => {
      await host.json(["send", MAIN, "after the upgrade"]);
      await arrival(host, MAIN, "after the upgrade");
      const counted = await item("dev-count@shop", "seven..");
      await expect.poll(async () => (await host.json(["queue", "show", counted])).result).toBe(7);
      expect(await tools.call("rig_queue_done", { id: made.claimed, result: "ok" })).toMatchObject({ state: "done" });
      expect(await tools.call("rig_queue_show", { id: "none" })).toMatchObject({ error: "qitem_not_found" });
      expect(host.tmux("list-panes", "-a", "-F", "#{pane_pid}").split("\n")).toEqual(
        expect.arrayContaining(made.panes.split("\n").slice(1)),
      );
    });

    test("its runs go on", async () => {
      const { qitemId } = await tools.call("rig_queue_next", {});
      await tools.call("rig_queue_done", { id: qitemId, result: "fine" });
      await expect.poll(() => status(made.waiting)).toBe("succeeded");
      host.write("mended", "");
      const resume = (key, code) => host.json(["resume", made.failed], { env: { API_KEY: key }, code });
      expect(await resume("another-shell-key", 1)).toMatchObject({ status: "waiting", error_code: "variable_missing" });
      expect(await resume("the-run-own-key", 0)).toMatchObject({ status: "succeeded" });
      expect(readFileSync(join(host.folder, "got"), "utf8")).toBe("the-run-own-key kept ***\n\n");
      expect(await host.json(["logs", "--task", made.failed, "--host", host.id])).toMatchObject([
        { kind: "step", source: "first", text: "noted" },
      ]);
    });

    test("its outbox drains to a peer that is still on the release, which answers", async () => {
      await peer.start();
      await arrival(peer, "dev-qa@far", "waited in the outbox");
      await expect.poll(async () => (await peer.json(["queue", "list", "-A"])).length).toBe(2);
      await peer.json(["queue", "done", made.copy, "--result", "1"], as("dev-qa@far"));
      await expect.poll(async () => (await host.json(["queue", "show", made.copy])).result).toBe(1);
    });

    test("the release refuses the upgraded database", async () => {
      await host.stop();
      host.program = released;
      expect(await host.refusal(["daemon", "start"])).toMatchObject({ error: "schema_too_new" });
    });
  });
});
