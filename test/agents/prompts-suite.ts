import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { alertsOn, answer, cleared } from "../alerts/support.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { ASKING } from "./prompt-calls.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
const SECRET = "hunter2-hunter2";

/** An agent on one host, and its operator on another. The tests share one seat, in order. */
export function promptsSuite(runtime) {
  const cli = CLIS[runtime];
  const calls = ASKING[runtime];
  let team: Team;
  let model: MockModel;
  let laptop: Host;
  let settings: unknown;
  const exists = (file) => existsSync(join(team.project, file));
  const mail = async (host) => (await alertsOn(host, { code: "mail" })).map(({ body }) => body).sort();

  /** Waits for a prompt that offers `choice`. */
  async function asking(choice = "allow") {
    const offered = async () =>
      (await alertsOn(team.host, { code: "seat.asking" })).find(({ choices }) =>
        choices.some(({ id }) => id === choice),
      );
    await expect.poll(offered).toBeDefined();
    return offered();
  }

  /** Has the model make `call`. Gives a function that waits for the turn's end, and gives the model's last request. */
  async function begin(word, ...steps) {
    let last: object;
    model.when(word, ...steps.map((step) => (typeof step === "function" ? step : () => step)), (request) => {
      last = request;
    });
    await team.post(SEAT, word);
    return async () => {
      await expect.poll(() => last).toBeDefined();
      await team.reaches(SEAT, "idle");
      return last;
    };
  }

  /** A dialog ignores keys as it opens. */
  async function approveInPane(file) {
    await expect.poll(() => team.screen(SEAT)).toMatch(calls.dialog);
    await expect.poll(() => exists(file) || void team.keys(SEAT, "Enter"), { interval: 500 }).toBe(true);
  }

  beforeAll(async () => {
    model = await MockModel.start();
    [team, laptop] = await Promise.all([Team.start(runtime, model), Host.start()]);
    await laptop.link(team.host);
    calls.install?.(team.host);
    settings = cli.settings(team.host);
    const member = { id: "main", runtime, cwd: team.project, env: { DEPLOY_TOKEN: SECRET } };
    await team.up(team.host.write("rig.yaml", rigFile("shop", [member], { permissions: { allow: ["touch free"] } })));
  });
  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await team.screens())));
  afterAll(async () => {
    model.close();
    await Promise.all([team.destroy(), laptop.destroy()]);
  });

  test("an operator's words are the user's, a peer's only with manage, and plain text is their reply", async () => {
    const client = laptop.client();
    async function say(word, ...steps) {
      model.when(word, ...steps.map((step) => () => step));
      await send(client, SEAT, word, { host: team.host.id, verify: true });
      await expect.poll(() => model.latest(word)).toBeDefined();
      await team.reaches(SEAT, "idle");
      return model.latest(word).turns.findLast(({ text }) => text.includes(word));
    }
    const stranger = await say("stranger-word", { text: "first reply" });
    expect(stranger.text.includes("not typed by your user")).toBe(runtime === "claude-code");
    await team.host.json(["host", "allow", laptop.id, "manage"]);
    const input = { to: `human@host@${laptop.id}`, text: "sent by tool" };
    const owner = await say("owner-word", { tool: "rig_send", input }, { text: "an aside" });
    expect(owner).toMatchObject({ role: "user", text: expect.not.stringContaining("not typed by your user") });

    model.when("peer-word", () => ({ text: "for no person" }));
    await send(team.host.client({ seat: "dev-x@other" }), SEAT, "peer-word", { verify: true });
    await expect.poll(() => model.latest("peer-word")).toBeDefined();
    await team.reaches(SEAT, "idle");
    await say("last-word", { text: "last reply" });
    await expect.poll(() => mail(laptop)).toEqual(["first reply", "last reply", "sent by tool"]);
    expect(await mail(team.host)).toEqual([]);
  });

  test("allow: the alert says what is asked, outlives the node, and holds a message until it is answered", async () => {
    const ended = await begin("allow-job", cli.risky(`touch allowed ${SECRET}`));
    const alert = await asking();
    expect(alert.summary).toContain("touch allowed ***");
    expect(alert.detail).toContain(`Folder: ${team.project}`);
    expect(JSON.stringify(alert)).not.toContain(SECRET);
    expect(alert.choices.map(({ id }) => id)).toEqual(["allow", "always", "deny"]);
    const behind = await team.post(SEAT, "behind-word");
    await expect.poll(() => team.message(behind)).toMatchObject({ reason: "the agent is showing a dialog" });

    await team.host.kill();
    await team.host.start();
    await team.reaches(SEAT, "needs_input");
    await expect.poll(async () => (await laptop.rig(["inbox", "--json"])).stdout).toContain(alert.id);
    expect(exists("allowed")).toBe(false);
    await laptop.json(["answer", alert.id, "allow"]);
    await ended();
    expect(exists("allowed")).toBe(true);
    await team.arrives(SEAT, behind, "behind-word");
  });

  test("always: the same command is not asked about again, and deny: the model is told why", async () => {
    const again = () => rmSync(join(team.project, "often")) ?? cli.risky("touch often");
    const ended = await begin("always-job", cli.risky("touch often"), again, cli.risky("touch never"));
    expect(await answer(laptop, (await asking()).id, "always")).toMatchObject({ subject: SEAT });
    await expect.poll(async () => (await asking()).summary).toContain("touch never");
    await answer(laptop, (await asking()).id, "deny", "reason-word");
    expect(count(await ended(), "reason-word")).toBe(1);
    expect([exists("often"), exists("never")]).toEqual([true, false]);
  });

  test("a pre-approved command runs, and one that is joined to another still asks", async () => {
    const ended = await begin("listed-job", cli.risky("touch free one"), cli.risky("touch free; touch joined"));
    const { id, summary } = await asking();
    expect(summary).toContain("touch free; touch joined");
    await answer(laptop, id, "deny");
    await ended();
    expect([exists("one"), exists("joined")]).toEqual([true, false]);
  });

  test("after an answer in the pane, another is refused, and does not reach the next prompt", async () => {
    const ended = await begin("pane-job", cli.risky("touch by-hand"));
    const { id } = await asking();
    await approveInPane("by-hand");
    expect(await answer(laptop, id, "deny", "late-word")).toBe("alert_gone");
    expect(count(await ended(), "late-word")).toBe(0);
    await cleared(team.host, { code: "seat.asking" });
  });

  test("of answers at once, in the pane and from two hosts, one is taken", async () => {
    const ended = await begin("race-job", cli.risky("touch raced && mktemp raced.XXXX"));
    const { id } = await asking();
    await expect.poll(() => team.screen(SEAT)).toMatch(calls.dialog);
    const answers = [laptop, team.host].map((host) => answer(host, id, "allow"));
    team.keys(SEAT, "Enter");
    expect(await Promise.all(answers)).toContain("alert_gone");
    await ended();
    expect(readdirSync(team.project).filter((name) => name.startsWith("raced."))).toHaveLength(1);
  });

  if (calls.edit) {
    test("an edit is shown as its diff", async () => {
      // No sandbox lets an agent write here.
      const path = join(team.project, ".git", "notes.txt");
      const ended = await begin("edit-job", calls.edit(path, "new-line"));
      const { id, detail } = await asking();
      expect(detail).toContain(`+++ ${path}\n`);
      expect(detail).toContain("\n+new-line");
      await answer(laptop, id, "deny");
      await ended();
    });

    test("an MCP tool's call is shown with its input, and can be allowed for the conversation", async () => {
      const call = { tool: "rig_run", input: { file: "missing.yaml" } };
      const ended = await begin("tool-job", call, call);
      const { id, detail } = await asking();
      expect(detail).toMatch(/rig_run.*missing\.yaml/s);
      await answer(laptop, id, "always");
      expect((await ended()).turns.findLast(({ role }) => role === "tool").text).toContain("missing.yaml");
    });

    test("a subagent's prompt is answered too", async () => {
      model.when("helper-task", () => cli.risky("touch helped"));
      model.when("delegate-job", () => calls.subagent("helper-task"));
      await team.post(SEAT, "delegate-job");
      const { id, summary } = await asking();
      expect(summary).toContain("touch helped");
      await answer(laptop, id, "allow");
      await expect.poll(() => exists("helped")).toBe(true);
      await expect.poll(() => team.screen(SEAT)).not.toMatch(calls.dialog);
      await team.reaches(SEAT, "idle");
    });
  }

  if (runtime === "claude-code") {
    test("a denial that a Yes in the pane overtakes does not report success", async () => {
      const ended = await begin("overtake-job", cli.risky("touch overtaken"));
      const { id } = await asking();
      await expect.poll(() => team.screen(SEAT)).toMatch(calls.dialog);
      const hooks = team.host
        .processes()
        .filter((pid) => readIfThere(`/proc/${pid}/cmdline`).includes("claude-prompt"));
      for (const pid of hooks) process.kill(pid, "SIGSTOP");
      const denying = answer(team.host, id, "deny");
      await approveInPane("overtaken");
      for (const pid of hooks) process.kill(pid, "SIGCONT");
      expect(await denying).toMatch(/^(timeout|alert_gone)$/);
      await ended();
    });

    test("a subagent's dialog appears once someone attaches", async () => {
      model.when("watched-task", () => cli.risky("touch watched"));
      model.when("watched-job", () => calls.subagent("watched-task"));
      await team.post(SEAT, "watched-job");
      const { id } = await asking();
      const attach = `env -u TMUX tmux -S '#{socket_path}' attach -t '=${SEAT}'`;
      team.host.tmux("run-shell", `tmux -S '#{socket_path}' new-session -d -x 200 -y 50 -s person "${attach}"`);
      await approveInPane("watched");
      expect(await answer(laptop, id, "deny")).toBe("alert_gone");
      team.host.tmux("kill-session", "-t", "=person");
      await team.reaches(SEAT, "idle");
    });
  }

  test("questions take an option, or free text", async () => {
    if (calls.planMode) await team.post(SEAT, calls.planMode, { raw: true });
    const ended = await begin("question-job", calls.questions);
    const first = await asking("2");
    expect(first.detail).toMatch(/^Which region\?\n1\. Europe.*\n2\. Asia/);
    await answer(laptop, first.id, "2");
    await expect.poll(async () => (await asking("answer")).summary).toContain("Which name?");
    await laptop.json(["answer", SEAT, "answer", "--text", "free-word"]);
    expect((await ended()).turns.findLast(({ role }) => role === "tool").text).toMatch(/^(?=.*Asia).*free-word/s);
  });

  if (calls.plan) {
    test("a plan is shown whole, and is sent back with a reason or approved", async () => {
      for (const [choice, text] of [["deny", "rework-word"], ["allow"]]) {
        model.when(`plan-${choice}`, ...calls.plan("# Steps\n\n1. plan-mark"));
        await team.post(SEAT, `plan-${choice}`);
        const { id, detail } = await asking();
        expect(detail).toContain("# Steps\n\n1. plan-mark");
        expect(await answer(laptop, id, choice, text)).toMatchObject({ id });
        await expect.poll(() => model.latest(text ?? calls.approved)).toBeDefined();
        await team.reaches(SEAT, "idle");
      }
    });
  }

  test("no file of the user's was changed", () => {
    expect(cli.settings(team.host)).toEqual(settings);
    expect(readdirSync(team.project).filter((name) => name.startsWith("."))).toEqual([".git"]);
    expect(existsSync(join(team.host.folder, ".codex/rules"))).toBe(false);
  });
}
