import { afterAll, beforeAll, expect, test } from "vitest";
import { agentFolder } from "../../src/features/agents/folder.js";
import { inboxLine, reachInbox } from "../../src/features/agents/inbox.js";
import { Journal } from "../../src/features/agents/journal.js";
import { rigFile } from "../seats/support.js";
import { MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
let team: Team;
let model: MockModel;
beforeAll(async () => {
  model = await MockModel.start();
  team = await Team.start("claude-code", model);
  await team.up(team.host.write("rig.yaml", rigFile("shop", [{ id: "main", runtime: "claude-code", cwd: team.project }])));
});
afterAll(async () => {
  model.close();
  await team.destroy();
});

const fails = (id, cause) =>
  expect.poll(() => team.message(id)).toMatchObject({ status: "failed", reason: expect.stringContaining(cause) });

test("a message that is too long as JSON fails at once, and the next one arrives", async () => {
  await fails(await team.post(SEAT, '"'.repeat(600_000)), "1,048,576");
  await team.tell(SEAT, "short-word");
});

test("a setting that drops messages is named at the start and by each message", async () => {
  const file = team.host.write("project/.claude/settings.json", '{ "crossSessionInbound": "refuse" }');
  expect((await team.host.json(["restart", SEAT])).detail).toContain(file);
  await fails(await team.post(SEAT, "refused-word"), "crossSessionInbound");

  // Claude Code does drop it.
  const { inbox } = new Journal(agentFolder(team.host.home, SEAT)).report;
  (await reachInbox(inbox)).end(inboxLine("direct-word"));
  await team.arrives(SEAT, await team.post(SEAT, "typed-word", { raw: true }), "typed-word");
  expect(model.latest("direct-word")).toBeUndefined();
});
