import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { commit, git } from "../merges/support.js";
import { rigFile } from "../seats/support.js";
import { showItem } from "../support/calls.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";
import { Work } from "./work.js";

const ITEM_ID = /qitem-[\w-]+/;

let claude: MockModel;
let codex: MockModel;
let a: Team;
let b: Team;

/** The model knows an item's id only from what its agent was told. */
const idIn = ({ turns }) => ITEM_ID.exec(turns.findLast(({ text }) => text.includes("Queue handoff")).text)[0];

beforeAll(async () => {
  [claude, codex] = await Promise.all([MockModel.start(), MockModel.start()]);
  [a, b] = await Promise.all([Team.start("claude-code", claude), Team.start("codex", codex)]);
  CLIS["claude-code"].failFast(a.host);
  await a.host.link(b.host);
  commit(a.project, { "a.txt": "a\n" });
  const merge = { into: "HEAD", check: "test -e fix.txt" };
  const up = (team, rig, member, rest) =>
    team.up(team.host.write("rig.yaml", rigFile(rig, [{ id: "main", cwd: team.project, ...member }], rest)));
  const supervise = { fallback: `dev-main@build@${b.host.id}` };
  await Promise.all([
    up(a, "plan", { runtime: "claude-code", supervise, worktree: true }, { merge }),
    up(b, "build", { runtime: "codex" }),
  ]);
});

afterAll(async () => {
  for (const model of [claude, codex]) model.close();
  await Promise.all([a.destroy(), b.destroy()]);
});

test("Claude Code on one host gives an item to Codex on another, which finishes it, and Claude is told", async () => {
  const input = { destination: "dev-main@build", host: b.host.id, body: "Count the files." };
  claude.when("delegate-this", () => ({ tool: "rig_queue_create", input }));
  codex.when(
    "qitem-",
    (request) => ({ tool: "rig_queue_claim", input: { id: idIn(request) } }),
    (request) => ({ tool: "rig_queue_done", input: { id: idIn(request), note: "forty-two files" } }),
  );
  await a.post("dev-main@plan", "delegate-this");

  await expect.poll(() => count(claude.latest("forty-two files"), "forty-two files")).toBe(1);
  const id = idIn(codex.latest("qitem-"));
  const item = await b.host.json(["queue", "show", id]);
  expect(item).toMatchObject({ state: "done", sourceSession: `dev-main@plan@${a.host.id}` });
  expect(claude.latest("forty-two files").turns.findLast(({ text }) => text.includes("forty-two")).text).toContain(id);
});

test("Claude Code submits its branch with rig_merge, with no prompt, and is told that it has landed", async () => {
  const seat = "dev-main@plan";
  commit(join(a.host.home, "worktrees", seat), { "fix.txt": "fixed\n" });
  claude.when("submit-this", () => ({ tool: "rig_merge", input: {} }));
  await a.post(seat, "submit-this");
  await expect.poll(() => claude.latest("has landed on")).toBeDefined();
  expect(git(a.project, "log", "-1", "--format=%(trailers:key=Rig-Seat)")).toBe(`Rig-Seat: ${seat}`);
});

test("at its limit, Claude Code's item goes to Codex on another host, and is not done twice", async () => {
  const seat = "dev-main@plan";
  await Promise.all([a.reaches(seat, "idle"), b.reaches("dev-main@build", "idle")]);
  codex.when("met its usage limit", (request) => ({
    tool: "rig_queue_done",
    input: { id: idIn(request), note: "relieved" },
  }));
  codex.when("Fix the login", (request) => ({ tool: "rig_queue_claim", input: { id: idIn(request) } }));
  const work = await Work.give(a, seat, () => claude.limit(5000) && { error: "limit" });
  // A model that pays no heed.
  claude.when("stop work on it", () => ({ tool: "rig_queue_done", input: { id: work.id } }));
  await expect.poll(async () => (await showItem(a.client, work.id)).state).toBe("handed-off");
  expect(await a.screen(seat)).not.toContain("Continuing automatically");
  await a.host.kill();
  await a.host.start();

  await expect.poll(() => claude.latest("already handed-off")).toBeDefined();
  const successor = idIn(codex.latest("Fix the login"));
  await expect.poll(async () => (await showItem(b.client, successor)).state).toBe("done");
  expect((await showItem(b.client, successor)).body).toMatch(/^Fix the login.*began this.*Its branch is/s);
  expect(count(codex.requests.at(-1), "Queue handoff")).toBe(2);
  expect(count(claude.latest("already handed-off"), "Go on from")).toBe(0);
  expect(claude.all.filter(({ error }) => error)).toHaveLength(1);
});
