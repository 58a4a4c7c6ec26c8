import { dirname } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AGENT_CLIS } from "../../src/api/agent-clis.js";
import { whyDropped } from "../../src/features/agents/claude/inbound.js";
import { agentFolder } from "../../src/features/agents/folder.js";
import { Journal, record } from "../../src/features/agents/journal.js";
import { ALLOWED_TOOLS } from "../../src/features/agents/mcp.js";
import { Host } from "../support/host.js";
import { rigFile } from "./support.js";

let host: Host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

describe("before anything starts", () => {
  test.each(Object.entries(AGENT_CLIS))(
    "a missing %s is named with its install command",
    async (runtime, { install }) => {
      const members = [
        { id: "shell", runtime: "terminal" },
        { id: "main", runtime, env: { PATH: host.folder } },
      ];
      const file = host.write("missing/rig.yaml", rigFile("missing", members));
      const hint = expect.stringContaining(install);
      expect(await host.refusal(["up", file])).toMatchObject({ error: "program_not_found", hint });
      expect((await host.json(["validate", file])).problems).toMatchObject([{ severity: "warning", hint }]);
      expect(await host.json(["ps"])).toEqual([]);
    },
  );

  test("an MCP server whose template has no value is named", async () => {
    const mcp_servers = { notes: { command: "notes", env: { KEY: "{{ env.NOT_SET }}" } } };
    const file = host.write("unset/rig.yaml", rigFile("unset", [{ id: "main", runtime: "pi" }], { mcp_servers }));
    expect((await host.refusal(["up", file])).message).toMatch(/"notes".*NOT_SET/);
  });

  test("a fragment that cannot be read is named", async () => {
    const PATH = dirname(host.write("bad/bin/codex", "#!/bin/sh\n", { mode: 0o755 }));
    const path = host.write("bad/config.toml", "model = ");
    const fragment = { id: "config", path, runtime: "codex", type: "codex_config_fragment" };
    const profiles = { default: { uses: { runtime_resources: ["config"] } } };
    host.write(
      "bad/a/agent.yaml",
      JSON.stringify({ name: "a", resources: { runtime_resources: [fragment] }, profiles }),
    );
    const member = { id: "main", runtime: "codex", agent_ref: "local:a", env: { PATH } };
    const file = host.write("bad/rig.yaml", rigFile("bad", [member]));
    expect(await host.refusal(["up", file])).toMatchObject({ error: "invalid_file", path });
  });
});

test("the tools that need no prompt exist, and none of them types raw text, or starts or stops anything", async () => {
  const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })}\n`;
  const { tools } = JSON.parse((await host.rig(["mcp", "serve"], { input })).stdout).result;
  const allowed = tools.filter(({ name }) => ALLOWED_TOOLS.includes(name));
  // Only a rig with a merge queue is shown that one.
  expect([...allowed.map(({ name }) => name), "rig_merge"].sort()).toEqual(ALLOWED_TOOLS.toSorted());
  const words = allowed.flatMap(({ name, inputSchema }) => [name, ...Object.keys(inputSchema.properties ?? {})]);
  expect(words.filter((word) => /(^|_)(raw|run|up|down|restart)$/.test(word))).toEqual([]);
});

test("a failed start forgets no conversation, not even with --fresh", async () => {
  const seat = "dev-main@keeps";
  const folder = agentFolder(host.home, seat);
  const conversation = { id: "old", file: host.write("keeps/old.jsonl", "") };
  host.write("keeps/bin/pi", "#!/bin/sh\nexit 3\n", { mode: 0o755 });
  const env = { PATH: dirname(conversation.file).concat("/bin") };
  const file = host.write("keeps/rig.yaml", rigFile("keeps", [{ id: "main", runtime: "pi", env }]));
  await host.rig(["up", file]);
  record(folder, { conversation });
  expect((await host.rig(["restart", seat, "--fresh"])).stdout).toContain("failed");
  expect(new Journal(folder).report.conversation).toEqual(conversation);
});

test("a message that Claude Code would drop in silence is refused, with the cause", async () => {
  const [cwd, config] = ["project", "config"].map((name) => `${host.folder}/drops/${name}`);
  expect(await whyDropped("x".repeat(600_000), cwd, config)).toBeUndefined();
  expect(await whyDropped('"'.repeat(600_000), cwd, config)).toContain("1,048,576 characters");
  for (const name of ["project/.claude/settings.json", "config/remote-settings.json"]) {
    const file = host.write(`drops/${name}`, '\ufeff{ "crossSessionInbound": "refuse" }');
    expect(await whyDropped("hello", cwd, config)).toContain(file);
  }
});
