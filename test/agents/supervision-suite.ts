import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { alertOn, alertsOn, answer, cleared } from "../alerts/support.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { showItem } from "../support/calls.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";
import { hang, Work } from "./work.js";

const SEAT = "dev-main@night";
/** What Claude Code adds to each message that follows an interrupt, unless it is typed. */
const FORBIDDEN = "Do not start or go on with the stopped work";

/** No work of a real agent stalls in silence. The tests share one seat, in order. */
export function supervisionSuite(runtime) {
  const cli = CLIS[runtime];
  let team: Team;
  let model: MockModel;
  const give = (...steps) => Work.give(team, SEAT, ...steps);

  const sleeping = () =>
    team.host.processes().some((pid) => readIfThere(`/proc/${pid}/cmdline`) === "sleep\x00600\x00");

  const failFromNowOn = (error) => () => {
    model.failing = error;
    return { error };
  };

  function up(more = {}) {
    const supervise = { idle_after: "1s", silent_after: "2s" };
    const member = { id: "main", runtime, cwd: team.project, supervise, ...more };
    return team.up(team.host.write("rig.yaml", rigFile("night", [member])));
  }

  async function killNode(meanwhile = () => {}) {
    await team.host.kill();
    meanwhile();
    await team.host.start();
  }

  beforeAll(async () => {
    model = await MockModel.start();
    team = await Team.start(runtime, model);
    cli.failFast(team.host);
    await up();
  });
  beforeEach(({ onTestFailed }) => {
    model.recover();
    onTestFailed(async () => console.log(await team.screens(), await alertsOn(team.host)));
  });
  afterAll(async () => {
    model.close();
    await team.destroy();
  });

  test("a turn that a budget stopped goes on when that is raised", async () => {
    await up({ budget: { tokens_per_day: 1 } });
    const work = await give(hang);
    const { id } = await alertOn(team.host, { code: "budget.reached" });
    await team.reaches(SEAT, "idle");
    model.when(`Queue handoff: ${work.id}`);
    // The stop may have come before the claim.
    model.when(`You hold ${work.id}`);
    model.when("You were paused", () => ({ tool: "rig_queue_done", input: { id: work.id } }));
    await answer(team.host, id, "raise", "1000000000");
    await expect.poll(async () => (await showItem(team.client, work.id)).state).toBe("done");
    await team.reaches(SEAT, "idle");
    expect([FORBIDDEN, "You were paused"].map((text) => count(model.requests.at(-1), text))).toEqual([0, 1]);
    await up();
  });

  test("a forgotten item brings one reminder and then an alert, also across a kill of the node", async () => {
    const work = await give();
    await expect.poll(() => work.prompts()).toHaveLength(1);
    await killNode();
    const { id } = await alertOn(team.host, { code: "item.stuck", subject: work.id });
    expect(work.prompts()).toEqual([expect.stringContaining("Reminder: You are idle, and still hold")]);
    expect(work.requests()).toHaveLength(3);
    await answer(team.host, id, "cancel");
    await expect.poll(() => model.latest(`${work.id} is now`)).toBeDefined();
    await team.reaches(SEAT, "idle");
  });

  test("nothing is asked of the model during a limit, and at the reset the work goes on once, though the node was killed", async () => {
    let resetsAt: number;
    const work = await give(() => {
      resetsAt = model.limit(5000);
      return { error: "limit" };
    });
    await expect.poll(async () => (await team.seat(SEAT)).agentActivity.state).toBe("limited");
    expect(Date.parse((await team.seat(SEAT)).agentActivity.until)).toBe(resetsAt);
    expect(await team.screen(SEAT)).not.toContain("Continuing automatically");
    await killNode();
    await work.finishesAfter("Your usage limit has ended.");
    expect(model.all.filter(({ error }) => error === "limit")).toHaveLength(1);
    expect(work.requests()).toHaveLength(4);
  });

  test("a limit that lasts for days raises an alert and holds messages, and no dialog is left in the way", async () => {
    const work = await give(() => model.limit(3 * 86_400_000) && { error: "limit" });
    const { id } = await alertOn(team.host, { code: "seat.limited" });
    const message = await team.post(SEAT, "held-word");
    await expect
      .poll(() => team.message(message))
      .toMatchObject({ status: "held", reason: expect.stringContaining("limit") });
    expect([work.requests().length, await alertsOn(team.host, { code: "seat.asking" })]).toEqual([2, []]);
    model.recover();
    await answer(team.host, id, "retry");
    await work.finishesAfter("Your usage limit has ended.");
    expect(count(model.latest("held-word"), "held-word")).toBe(1);
  });

  test("a refused login raises an alert, and nothing is tried until a person says so", async () => {
    const work = await give(failFromNowOn("login"));
    const { id } = await alertOn(team.host, { code: "seat.signed_out" });
    expect(work.prompts()).toEqual([]);
    model.recover();
    await answer(team.host, id, "retry");
    await work.finishesAfter("the operator asks you to try again");
  });

  test("a model that keeps failing is prompted three times, and then raises an alert", async () => {
    const work = await give(failFromNowOn("server"));
    const failing = async () => (await alertsOn(team.host)).find(({ summary }) => summary.includes("keeps failing"));
    await expect.poll(failing).toBeDefined();
    model.recover();
    await answer(team.host, (await failing()).id, "interrupt");
    await work.finishesAfter(...Array(3).fill("an error of the model"));
  });

  test("a full context is compacted, and the agent is told once what it holds", async () => {
    const work = await give(() => ({ error: "full" }));
    await work.finishesAfter("Your context was full. Your conversation was compacted.");
    const after = model.all.slice(model.all.findLastIndex(({ error }) => error === "full") + 1);
    expect(after[0].turns.at(-1).text).toMatch(/summar/i);
  });

  test("a call that hangs raises an alert, and after an interrupt the work goes on", async () => {
    const work = await give(hang);
    await expect.poll(() => work.requests()).toHaveLength(2);
    const { id } = await alertOn(team.host, { code: "seat.stalled" });
    await answer(team.host, id, "interrupt", `You hold ${work.id}: go on.`);
    await work.finishesAfter();
    expect(count(work.requests().at(-1), FORBIDDEN)).toBe(0);
    await cleared(team.host, { code: "seat.stalled" });
  });

  test("after a person has stopped the turn, the answer `remind` lets the work go on", async () => {
    const work = await give(() => cli.shell("sleep 600"));
    await expect.poll(sleeping).toBe(true);
    await team.host.json(["interrupt", SEAT]);
    const { id } = await alertOn(team.host, { code: "item.stuck", subject: work.id });
    const before = count(work.requests().at(-1), FORBIDDEN);
    model.when(`You hold ${work.id}`);
    model.when(`${work.id} is still open`, () => ({ tool: "rig_queue_done", input: { id: work.id } }));
    await answer(team.host, id, "remind");
    await work.finishesAfter("Reminder");
    expect(count(work.requests().at(-1), FORBIDDEN)).toBe(before);
  });

  test("rig interrupt ends the turn and its command, and its text is the next thing that is read", async () => {
    model.when("slow-job", () => cli.shell("sleep 600"));
    await team.post(SEAT, "slow-job");
    await expect.poll(sleeping).toBe(true);
    const before = model.requests.length;
    await team.host.json(["interrupt", SEAT, "other-job"]);
    await expect.poll(() => model.latest("other-job")).toBeDefined();
    await expect.poll(sleeping).toBe(false);
    expect(count(model.requests[before], "other-job")).toBe(1);
    await team.reaches(SEAT, "idle");
  });

  const endings = {
    "a crash while the node is down": (pid) => killNode(() => process.kill(pid, "SIGKILL")),
    "a killed tmux server": () => team.host.tmux("kill-server"),
  };
  test.each(Object.keys(endings))("after %s it resumes, and is told once what it holds", async (ending) => {
    const work = await give(hang);
    await expect.poll(() => work.requests()).toHaveLength(2);
    const { pid } = await team.seat(SEAT);
    const tools = team.host.processes().filter((each) => readIfThere(`/proc/${each}/cmdline`).includes("seat-tools"));
    await endings[ending](pid);
    await work.finishesAfter("You were restarted.");
    expect(count(work.requests().at(-1), "other-job")).toBe(1);
    expect(tools).not.toEqual([]);
    expect(team.host.processes().filter((each) => [pid, ...tools].includes(each))).toEqual([]);
  });
}
