import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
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
  await team.up(
    team.host.write("rig.yaml", rigFile("shop", [{ id: "main", runtime: "claude-code", cwd: team.project }])),
  );
});
afterAll(async () => {
  model.close();
  await team.destroy();
});

const REFUSE = '{ "crossSessionInbound": "refuse" }';

async function postDirectly(line) {
  const socket = await reachInbox(new Journal(agentFolder(team.host.home, SEAT)).report.inbox);
  await new Promise((resolve) => socket.on("close", resolve).end(line));
}

const fails = (id, cause) =>
  expect.poll(() => team.message(id)).toMatchObject({ status: "failed", reason: expect.stringContaining(cause) });

test("a message that is too long as JSON fails at once, and the next one arrives", async () => {
  await fails(await team.postAsPeer(SEAT, '"'.repeat(600_000)), "1,048,576");
  await team.tell(SEAT, "short-word");
});

test("the longest line that we send is one that Claude Code takes", async () => {
  const line = (word, length) => inboxLine(word).replace(/}\n$/, `${" ".repeat(length - inboxLine(word).length)}}\n`);
  await postDirectly(line("over-word", 1_048_578));
  await postDirectly(line("within-word", 1_048_576));
  await expect.poll(() => model.latest("within-word")).toBeDefined();
  expect(model.latest("over-word")).toBeUndefined();
});

async function isRefusedBy(file) {
  expect((await team.host.json(["restart", SEAT])).detail).toContain(file);
  await fails(await team.postAsPeer(SEAT, "refused-word"), file);
  // Claude Code does drop what reaches it.
  await postDirectly(inboxLine("direct-word"));
  const word = `typed-${randomUUID()}`;
  await team.tell(SEAT, word);
  expect(model.latest("direct-word")).toBeUndefined();
}

test("a project's setting that drops messages is named at the start and by each message", async () => {
  const file = team.host.write("project/.claude/settings.json", REFUSE);
  await isRefusedBy(file);
  rmSync(file);
});

test("so is a managed one", async () => {
  const { host } = team;
  await host.json(["down", "shop"]);
  await host.stop();
  await expect.poll(() => host.processes()).toEqual([]);
  // Only this node and its seats see the added file.
  host.write("etc/claude-code/managed-settings.json", REFUSE);
  const script = 'mount -t overlay -o "lowerdir=$HOME/etc:/etc" overlay /etc && exec "$@" daemon start';
  const argv = ["--map-root-user", "--mount", "sh", "-c", script, "sh", process.execPath, programPath("rig")];
  execFileSync("unshare", argv, { env: host.env });
  await team.up("shop");
  await isRefusedBy("/etc/claude-code/managed-settings.json");
});
