import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { transcript } from "../../src/api/verbs/seats.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";
import { TZ, usageBy } from "../usage/support.js";
import { CLIS } from "./clis.js";
import { MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
const SECRET = "s3cr3t-of-this-launch";
const SUBAGENTS = {
  "claude-code": { tool: "Agent", input: { description: "help", prompt: "child1", subagent_type: "general-purpose" } },
  codex: { tool: "spawn_agent", input: { message: "child1" } },
};
/** Pi's is in no price table, so its cost is Pi's own figure. */
const MODELS = { "claude-code": "claude-sonnet-4-6", codex: "gpt-5", pi: "usual" };

describe.each(Object.keys(CLIS))("%s", (runtime) => {
  const cli = CLIS[runtime];
  let model: MockModel;
  let team: Team;
  let other: Host;

  const up = (more) => {
    const member = { id: "main", runtime, cwd: team.project, model: MODELS[runtime], ...more };
    return team.up(team.host.write("rig.yaml", rigFile("shop", [member])));
  };

  async function counted() {
    const row = (await usageBy(team.client, "seat"))[SEAT] ?? {};
    const { inputTokens: input, cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite, outputTokens: output } = row;
    return { input, cacheRead, cacheWrite, output };
  }

  function equalsTheMock() {
    return vi.waitFor(async () => expect(await counted()).toEqual(model.totals()), { timeout: 60_000, interval: 100 });
  }

  /** A peer's message asks Codex for no title, which a restart could cut short. */
  const tellAsPeer = async (word) => team.arrives(SEAT, await team.postAsPeer(SEAT, word), word);

  beforeAll(async () => {
    model = await MockModel.start();
    team = await Team.start(runtime, model, { TZ });
    if (runtime === "pi") {
      const change = (name, edit) => {
        const settings = JSON.parse(readFileSync(join(team.host.folder, name), "utf8"));
        edit(settings);
        team.host.write(name, JSON.stringify(settings));
      };
      const cost = { input: 1, output: 2, cacheRead: 0.1, cacheWrite: 1 };
      change(".pi/agent/models.json", ({ providers }) => Object.assign(providers.mock.models[0], { cost }));
      change(".pi/agent/settings.json", (settings) => Object.assign(settings, { compaction: { keepRecentTokens: 5 } }));
    }
    // Only this launch has it: neither the node nor a later one does.
    await up({ env: { DEPLOY_TOKEN: SECRET } });
  });

  afterAll(async () => {
    model.close();
    await Promise.all([team.destroy(), other?.destroy()]);
  });

  test("tokens equal the mock's through a subagent, a compaction, a dead node, a resume and a new conversation", async () => {
    model.when(
      "first1",
      () => cli.shell(`echo out-$((40+2)) ${SECRET}`),
      () => ({ text: "answer1" }),
    );
    await team.tell(SEAT, "first1");
    await equalsTheMock();
    await expect.poll(() => team.seat(SEAT)).toMatchObject({ contextPercent: expect.any(Number) });
    expect((await team.seat(SEAT)).costTodayUsd).toBeGreaterThan(0);

    if (SUBAGENTS[runtime]) {
      const child = vi.fn(() => ({ text: "helped" }));
      model.when("delegate1", () => SUBAGENTS[runtime]);
      model.when("child1", child);
      await team.post(SEAT, "delegate1");
      await expect.poll(() => child.mock.calls).toHaveLength(1);
      await equalsTheMock();
    }

    await team.post(SEAT, "/compact", { raw: true });
    await expect
      .poll(async () => (await transcript.perform(team.client, { seat: SEAT })).content)
      .toContain("compacted");
    await equalsTheMock();

    const release = await team.occupy(SEAT, "unseen1");
    await team.host.kill();
    release({ text: "while-dead" });
    await expect.poll(() => team.host.tmux("capture-pane", "-p", "-t", `=${SEAT}:`)).toContain("while-dead");
    await team.host.start();
    await equalsTheMock();

    await team.host.json(["down", "shop"]);
    expect(await counted()).toEqual(model.totals());
    expect((await up())[SEAT].outcome).toBe("resumed");
    await tellAsPeer("resumed1");
    await equalsTheMock();

    await team.post(SEAT, cli.clear, { raw: true });
    await tellAsPeer("cleared1");
    await equalsTheMock();
    await team.host.json(["restart", SEAT, "--fresh"]);
    await tellAsPeer("fresh1");
    await equalsTheMock();
  });

  test("the transcript is the conversation through all of that, with no secret", async () => {
    const { content, entries } = await team.host.json(["transcript", SEAT, "--entries"]);
    const order =
      "first1.*tool call.*out-42 \\*\\*\\*.*answer1.*compacted.*while-dead.*resumed1.*new conv.*cleared1.*new conv.*fresh1";
    expect(content).toMatch(new RegExp(order, "s"));
    expect(content).not.toContain(SECRET);
    const [prompt, call, result, answer] = entries;
    expect(prompt).toMatchObject({ kind: "prompt", text: expect.stringContaining("first1") });
    expect(call).toMatchObject({ kind: "tool_call", tool: cli.shell("").tool, callId: result.callId });
    expect([result.kind, answer.kind, answer.text]).toEqual(["tool_result", "answer", "answer1"]);
    other = await Host.start();
    await other.link(team.host);
    const found = await other.json([
      "transcript",
      `${SEAT}@${team.host.id}`,
      "--grep",
      "^ *(first|resumed|fresh)1$",
      "--tail",
      "2",
    ]);
    expect(found).toEqual({ sessionName: SEAT, host: team.host.id, content: "  resumed1\n  fresh1" });
  });

  test("a budget stops it, and it goes on when that is raised", async () => {
    const spent = Object.values(model.totals()).reduce((sum, count) => sum + count);
    await up({ budget: { tokens_per_day: spent + 1 } });
    model.when("spend1", () => cli.shell("sleep 600"));
    await team.post(SEAT, "spend1");
    await expect
      .poll(async () => (await team.host.json(["inbox"])).map(({ code }) => code))
      .toContain("budget.reached");
    await team.reaches(SEAT, "idle");
    const id = await team.post(SEAT, "waiting1");
    await expect.poll(() => team.message(id)).toMatchObject({ status: "held" });
    expect(model.latest("waiting1")).toBeUndefined();
    await equalsTheMock();
    await team.host.json(["answer", SEAT, "raise"]);
    await team.arrives(SEAT, id, "waiting1");
  });
});
