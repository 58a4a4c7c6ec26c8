import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AGENT_CLIS } from "../../src/api/agent-clis.js";
import { Bench, rigFile } from "../seats/support.js";
import { TZ, usageBy } from "../usage/support.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const [MAIN, TREE] = ["dev-main@shop", "dev-tree@shop"];
/** Each chooses the model. Codex's also has a flag that its terminal program refuses on a resume. */
const ARGS = {
  "claude-code": ["--model", "claude-haiku-4-5"],
  codex: ["-m", "claude-haiku-4-5", "--sandbox=read-only", "-c", "model_reasoning_effort=low"],
  pi: ["--model", "chosen"],
};

describe.each(Object.keys(CLIS))("%s", (runtime) => {
  let model: MockModel;
  let team: Team;
  let desk: Bench;
  beforeAll(async () => {
    model = await MockModel.start();
    team = await Team.start(runtime, model, { TZ });
    desk = new Bench();
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    execFileSync("git", ["-C", team.project, ...identity, "commit", "-q", "--allow-empty", "-m", "First"]);
  });
  afterAll(async () => {
    model.close();
    await desk.destroy();
    await team.destroy();
  });

  test("a conversation from the user's own terminal becomes a seat's, once they have left it", async () => {
    const { host, project } = team;
    const argv = [AGENT_CLIS[runtime].program, "outside1 is the word"];
    const member = { runtime, cwd: project, role: "You are the adopter." };
    const members = [
      { id: "main", ...member, args: ARGS[runtime] },
      { id: "tree", ...member, worktree: true },
    ];
    const own = await desk.tmux.open({ name: "own", argv, cwd: project, env: host.env });
    await team.up(host.write("rig.yaml", rigFile("shop", members)));
    await expect.poll(() => model.latest("outside1")).toBeDefined();
    // The seat's own conversation is the newer one.
    await team.arrives(MAIN, await team.postAsPeer(MAIN, "seats1"), "seats1");
    const listed = async () => (await host.json(["adopt", MAIN])).conversations;
    await expect.poll(listed).toHaveLength(2);
    const outside = (await listed()).find(({ seat }) => !seat);
    expect(outside.firstPrompt).toBe("outside1 is the word");
    expect(await host.refusal(["adopt", MAIN, "--session", "last"])).toMatchObject({ error: "conversation_in_use" });
    expect(await host.refusal(["adopt", MAIN, "--session", "zz"])).toMatchObject({ error: "conversation_not_found" });

    await desk.tmux.remove([own]);
    const adoption = await host.json(["adopt", MAIN, "--session", "last"]);
    expect(adoption).toMatchObject({ conversations: [{ id: outside.id }], change: { outcome: "resumed" } });
    const request = await team.arrives(MAIN, await team.postAsPeer(MAIN, "after1"), "after1");
    expect(count(request, "outside1")).toBeGreaterThan(0);
    expect(count(request, "seats1")).toBe(0);
    expect(JSON.stringify(request)).toContain("You are the adopter.");
    expect(JSON.stringify(request.tools)).toContain("rig_send");
    expect(request.body.model).toBe(ARGS[runtime][1]);
    if (runtime === "codex") expect(CLIS.codex.effortOf(request.body)).toBe("low");

    const spent = model.latest("seats1").usage.input + request.usage.input;
    await expect.poll(async () => (await usageBy(team.client, "seat"))[MAIN]?.inputTokens).toBe(spent);

    const again = await host.rig(["adopt", MAIN, "--session", ` ${outside.id.toUpperCase()}`]);
    expect(again.stdout).toBe(`${MAIN} is in ${outside.id}: it was in it already\n`);
    const taken = await host.refusal(["adopt", TREE, "--session", outside.id]);
    expect(taken).toMatchObject({ error: "conversation_in_use", seat: MAIN });

    await host.json(["restart", MAIN, "--fresh"]);
    await host.json(["adopt", TREE, "--session", outside.id.slice(0, -4)]);
    expect(await host.json(["restart", TREE])).toMatchObject({ outcome: "resumed" });
    model.when("where1", () => CLIS[runtime].shell("pwd"));
    const there = await team.arrives(TREE, await team.postAsPeer(TREE, "where1"), "where1");
    expect(count(there, "after1")).toBeGreaterThan(0);
    const entries = async () => (await host.json(["transcript", TREE, "--entries"])).entries;
    const result = { kind: "tool_result", text: expect.stringContaining(`worktrees/${TREE}`) };
    await expect.poll(entries).toContainEqual(expect.objectContaining(result));
  });
});
