import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AGENT_CLIS } from "../../src/api/agent-clis.js";
import { ALLOWED_TOOLS } from "../../src/features/agents/mcp.js";
import { Host } from "../support/host.js";
import { readIfThere, rigFile } from "./support.js";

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
  expect(allowed.map(({ name }) => name).sort()).toEqual(ALLOWED_TOOLS.toSorted());
  const words = allowed.flatMap(({ name, inputSchema }) => [name, ...Object.keys(inputSchema.properties ?? {})]);
  expect(words.filter((word) => /(^|_)(raw|run|up|down|restart)$/.test(word))).toEqual([]);
});

describe("worktree: true", () => {
  const git = (folder, ...args) =>
    execFileSync("git", ["-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      encoding: "utf8",
      env: host.env,
    }).trim();
  const treeOf = (seat) => join(host.home, "worktrees", seat);

  /** Each seat writes where it runs, and its branch, beside the repository. */
  function repository(rig, ids) {
    const repo = dirname(dirname(host.write(`${rig}/repo/app/main.txt`, "one")));
    git(repo, "init", "-q", "-b", "main");
    git(repo, "add", ".");
    git(repo, "commit", "-qm", "First");
    host.write(`${rig}/culture.md`, "Be kind.");
    const command = (id) => ["sh", "-c", `echo "$PWD $(git branch --show-current)" > ${repo}/../${id}; exec cat`];
    const members = ids.map((id) => ({
      id,
      runtime: "command",
      command: command(id),
      cwd: "repo/app",
      worktree: true,
    }));
    return { repo, file: host.write(`${rig}/rig.yaml`, rigFile(rig, members, { culture_file: "culture.md" })) };
  }

  test("gives each seat its own tree and branch, and removes only those with no work in them", async () => {
    const ids = ["clean", "dirty", "ahead", "merged"];
    const { repo, file } = repository("trees", ids);
    await host.json(["up", file, "--plan"]);
    expect(git(repo, "branch", "--list", "rig/*")).toBe("");
    await host.json(["up", file]);
    const [clean, dirty, ahead, merged] = ids.map((id) => treeOf(`dev-${id}@trees`));
    await expect
      .poll(() => readIfThere(join(repo, "../clean")))
      .toMatch(/dev-clean@trees\/app rig\/trees\/dev-clean\n/);
    expect(readdirSync(join(repo, "app"))).toEqual(["main.txt"]);

    writeFileSync(join(dirty, "notes.txt"), "unsaved");
    git(ahead, "commit", "--allow-empty", "-qm", "Unmerged");
    git(merged, "commit", "--allow-empty", "-qm", "Merged");
    git(repo, "merge", "-q", "rig/trees/dev-merged");
    expect((await host.json(["up", "trees"])).seats.map(({ outcome, detail }) => detail ?? outcome)).toEqual(
      ids.map(() => "running"),
    );
    await host.json(["down", "trees"]);
    expect([clean, dirty, ahead, merged].every(existsSync)).toBe(true);

    const { warnings } = await host.json(["down", "trees", "--delete"]);
    expect(warnings).toEqual([expect.stringContaining("uncommitted work"), expect.stringContaining("not merged")]);
    expect([clean, dirty, ahead, merged].map(existsSync)).toEqual([false, true, true, false]);
    expect(git(repo, "branch", "--format=%(refname:short)")).toBe("main\nrig/trees/dev-ahead\nrig/trees/dev-dirty");
  });

  test("makes a deleted tree again on the seat's branch", async () => {
    const { file } = repository("again", ["main"]);
    await host.json(["up", file]);
    const tree = treeOf("dev-main@again");
    git(tree, "commit", "--allow-empty", "-qm", "Kept");
    rmSync(tree, { recursive: true });
    expect(await host.json(["restart", "dev-main@again"])).toMatchObject({ outcome: "fresh" });
    expect(git(tree, "log", "-1", "--format=%s")).toBe("Kept");
  });

  test("is refused outside a repository", async () => {
    const file = host.write("bare/rig.yaml", rigFile("bare", [{ id: "main", runtime: "stub", worktree: true }]));
    expect((await host.refusal(["up", file])).message).toContain("not in a git repository");
  });
});
