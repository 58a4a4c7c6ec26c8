import { existsSync, readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import { agentFolder } from "../../src/features/agents/folder.js";
import { Journal } from "../../src/features/agents/journal.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const MAIN = "dev-main@shop";
const TWIN = "dev-twin@shop";
const SECRET = "!s3cret $HOME 'x'";
const skill = (name) => `---\nname: ${name}\ndescription: About ${name}\n---\nDo it well.\n`;

function writeRig(team, runtime, culture) {
  const { host, project } = team;
  host.write("rig/culture.md", culture);
  host.write("rig/agent/style.md", "guidance-mark");
  host.write("rig/agent/polish/SKILL.md", skill("polish-mark"));
  host.write("rig/agent/critic.md", "---\nname: critic-mark\ndescription: Finds fault\n---\nBe harsh.\n");
  host.write("rig/agent/kit/.claude-plugin/plugin.json", '{ "name": "kit" }');
  host.write("rig/agent/kit/skills/plugin-mark/SKILL.md", skill("plugin-mark"));
  host.write("rig/agent/settings.json", '{ "language": "fragment-mark" }');
  host.write("rig/agent/config.toml", '[agents.fragment-mark]\ndescription = "From a fragment"\n');
  const resources = {
    guidance: [{ id: "style", path: "style.md" }],
    skills: [{ id: "polish-mark", path: "polish" }],
    subagents: [{ id: "critic-mark", path: "critic.md" }],
    plugins: [{ id: "kit", source: { kind: "local", path: "kit" } }],
    runtime_resources: [
      { id: "settings", path: "settings.json", runtime: "claude-code", type: "claude_settings_fragment" },
      { id: "config", path: "config.toml", runtime: "codex", type: "codex_config_fragment" },
    ],
  };
  const uses = Object.fromEntries(Object.entries(resources).map(([kind, list]) => [kind, list.map(({ id }) => id)]));
  host.write("rig/agent/agent.yaml", JSON.stringify({ name: "agent", resources, profiles: { default: { uses } } }));
  const startup = { actions: [{ type: "send_text", value: "startup-mark" }] };
  const { model } = CLIS[runtime];
  const members = [
    { id: "main", runtime, cwd: project, agent_ref: "local:agent", role: "role-mark", model, effort: "low", startup },
    { id: "twin", runtime, cwd: project },
  ];
  // It runs in the folder of the rig's file.
  const args = [join(import.meta.dirname, "keyed-server.mjs"), "../key"];
  const mcp_servers = { extra: { command: process.execPath, args, env: { KEY: "{{ env.DUMMY }}" } } };
  host.write("rig/.env", `DUMMY="${SECRET.replace("$", "\\$")}"`);
  // These tests bring seats back by hand.
  const supervise = { restart: "never" };
  return host.write("rig/rig.yaml", rigFile("shop", members, { culture_file: "culture.md", mcp_servers, supervise }));
}

/** What must hold for every CLI. The tests share one rig, in order. */
export function agentSuite(runtime) {
  const cli = CLIS[runtime];
  let team: Team;
  let model: MockModel;
  let settings: unknown;
  const report = (seat) => new Journal(agentFolder(team.host.home, seat)).report;
  const isHanded = (id) => expect.poll(() => id.startsWith(report(MAIN).handed?.id)).toBe(true);

  /** An agent writes its conversation a moment after the turn. */
  const saved = (seat, word) => expect.poll(() => readIfThere(report(seat).conversation.file)).toContain(word);

  async function clear(seat) {
    const before = report(seat).conversation.id;
    await team.post(seat, cli.clear, { raw: true });
    await expect.poll(() => report(seat).conversation.id).not.toBe(before);
  }

  beforeAll(async () => {
    model = await MockModel.start();
    team = await Team.start(runtime, model, { OPENRIG_LOOP_CHAIN_LENGTH: "3" });
    settings = cli.settings(team.host);
    const changes = await team.up(writeRig(team, runtime, "culture-mark"));
    expect(Object.values(changes).map(({ outcome, detail }) => detail ?? outcome)).toEqual(["fresh", "fresh"]);
  });
  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await team.screens())));
  afterAll(async () => {
    model.close();
    await team.destroy();
  });

  test("an idle agent gets a message after its startup text, and has all that its files give it", async () => {
    const request = await team.tell(MAIN, "first-word");
    const body = JSON.stringify(request.body);
    const marks = [
      "role",
      "culture",
      "guidance",
      "polish",
      "critic",
      "plugin",
      ...(runtime === "pi" ? [] : ["fragment"]),
    ];
    const expected = [`You are ${MAIN}`, `- ${TWIN}`, ...marks.map((mark) => `${mark}-mark`)];
    expect(expected.filter((text) => !body.includes(text))).toEqual([]);
    expect(request.turns.map(({ text }) => text).join()).toMatch(/startup-mark.*first-word/s);
    expect([request.body.model, cli.effortOf(request.body)]).toEqual([cli.model, "low"]);
    await expect.poll(() => readIfThere(join(team.host.folder, "key"))).toBe(SECRET);
  });

  test("no secret is on a command line or in a launch's files", async () => {
    const { pid } = await team.seat(MAIN);
    const [, token] = /OPENRIG_SEAT_TOKEN=([^\0]+)/.exec(readFileSync(`/proc/${pid}/environ`, "utf8"));
    const files = readdirSync(join(team.host.home, "agents"), { recursive: true, withFileTypes: true });
    const paths = [
      ...team.host.processes().map((each) => `/proc/${each}/cmdline`),
      ...files.filter((file) => file.isFile()).map((file) => join(file.parentPath, file.name)),
    ];
    // A hook may end before it is read.
    const texts = await Promise.all(paths.map((path) => readFile(path, "utf8").catch(() => "")));
    expect(texts.filter((text) => text.includes(token) || text.includes("s3cret"))).toEqual([]);
  });

  test("it replies through its tool with no prompt, to a seat in the same folder", async () => {
    model.when("pass-it-on", () => ({ tool: "rig_send", input: { to: TWIN, text: "twin-word" } }));
    await team.tell(MAIN, "pass-it-on");
    await expect.poll(() => count(model.latest("twin-word"), `From: ${MAIN}@${team.host.id}`)).toBe(1);
    expect(count(model.latest("twin-word"), "first-word")).toBe(0);
  });

  test("an agent reads an attachment without asking, and sends it on", async () => {
    const attach = [team.host.write("elsewhere/notes.txt", "attached-mark")];
    const pathIn = (request) => /Attached: ([^\\"]+)/.exec(JSON.stringify(request.body))[1];
    model.when(
      "read-the-file",
      (request) => cli.read?.(pathIn(request)) ?? cli.shell(`cat ${pathIn(request)}`),
      (request) => ({ tool: "rig_send", input: { to: TWIN, text: "file-word", attach: [pathIn(request)] } }),
    );
    await team.post(MAIN, "read-the-file", { attach });
    await expect.poll(() => JSON.stringify(model.latest("read-the-file") ?? {})).toMatch(/attached-mark/);
    await expect.poll(() => model.latest("file-word\n---\nAttached: ")).toBeDefined();
    await Promise.all([MAIN, TWIN].map((seat) => team.reaches(seat, "idle")));
  });

  test("a busy agent gets a message between two steps, though the node restarts meanwhile", async () => {
    const release = await team.occupy(MAIN, "long-job");
    const id = await team.postAsPeer(MAIN, "busy-word");
    await isHanded(id);
    await team.host.stop();
    await team.host.start();
    expect((await team.message(id)).status).toBe("held");
    release(cli.shell("ls"));
    const { turns } = await team.arrives(MAIN, id, "busy-word");
    const since = turns.slice(turns.findLastIndex(({ text }) => text.includes("long-job")));
    expect(since.filter(({ text }) => text === "ok")).toEqual([]);
    expect(since.filter(({ role }) => role === "tool")).toHaveLength(1);
  });

  test("Esc does not lose a message that the agent had yet to read", async () => {
    await team.occupy(MAIN, "doomed-job");
    const id = await team.postAsPeer(MAIN, "escape-word");
    await isHanded(id);
    team.keys(MAIN, "Escape");
    await team.arrives(MAIN, id, "escape-word");
  });

  test("a permission dialog stays open, and the messages behind it arrive once it is answered", async () => {
    model.when("risky-job", () => cli.risky("touch approved"));
    await team.post(MAIN, "risky-job");
    await team.reaches(MAIN, "needs_input");
    const id = await team.post(MAIN, "dialog-word");
    const raw = await team.post(MAIN, "raw-word", { raw: true });
    await expect
      .poll(() => team.message(id))
      .toMatchObject({ status: "held", reason: "the agent is showing a dialog" });
    await expect.poll(() => team.screen(MAIN)).toContain("touch approved");
    expect((await team.seat(MAIN)).attention).toContain(`rig attach ${MAIN}`);
    expect(await team.host.refusal(["send", MAIN, "--raw", "1"])).toMatchObject({ error: "answer_required" });
    const shown = async () => (await team.host.json(["inbox"])).find(({ subject }) => subject === MAIN)?.detail;
    await expect.poll(shown).toContain("touch approved");
    await team.host.json(["answer", MAIN, "deny"]);
    await team.arrives(MAIN, id, "dialog-word");
    await team.arrives(MAIN, raw, "raw-word");
    expect(existsSync(join(team.project, "approved"))).toBe(false);
  });

  test("a draft stays, and sending it resets the loop guard", async () => {
    await team.type(MAIN, "draft-word");
    // Three messages between agents are this node's limit.
    model.when("link-1", () => ({ tool: "rig_send", input: { to: MAIN, text: "link-2" } }));
    model.when("link-2", () => ({ tool: "rig_send", input: { to: TWIN, text: "link-3" } }));
    await team.postAsPeer(TWIN, "link-1");
    await expect.poll(() => model.latest("link-3")).toBeDefined();
    await Promise.all([MAIN, TWIN].map((seat) => team.reaches(seat, "idle")));
    expect(await team.screen(MAIN)).toContain("draft-word");
    expect(model.latest("draft-word")).toBeUndefined();

    await team.type(TWIN, "person-word");
    const journal = new Journal(agentFolder(team.host.home, TWIN));
    model.when("person-word", async () => {
      const prompts = [];
      await expect.poll(() => prompts.push(...journal.catchUp()) && prompts).toContain("");
      return { tool: "rig_send", input: { to: MAIN, text: "link-4" } };
    });
    team.keys(TWIN, "Enter");
    await expect.poll(() => model.latest("link-4")).toBeDefined();
    await team.reaches(MAIN, "idle");
    team.keys(MAIN, "Enter");
    await expect.poll(() => model.latest("draft-word")?.turns.some(({ text }) => text === "draft-word")).toBe(true);
  });

  test("50 KB arrives whole, and a burst arrives in order", async () => {
    const text = Array.from({ length: 1000 }, (_, line) => `${line} ü $x !y /z @f \\`.padEnd(50, ".")).join("\n");
    const { turns } = await team.tell(MAIN, "large-word", `large-word\n${text}`);
    expect(turns.some((turn) => turn.text.includes(text))).toBe(true);
    const ids = [];
    for (const number of [1, 2, 3, 4, 5]) ids.push(await team.post(MAIN, `burst-${number}`));
    const request = await team.arrives(MAIN, ids[4], "burst-5");
    expect(request.turns.flatMap((turn) => turn.text.match(/(?<=burst-)\d/g) ?? []).join("")).toBe("12345");
  });

  test("after kill -9 the conversation resumes, and a message that it had yet to read arrives once", async () => {
    await team.occupy(MAIN, "last-job");
    const id = await team.postAsPeer(MAIN, "kill-word");
    await isHanded(id);
    process.kill((await team.seat(MAIN)).pid, "SIGKILL");
    await expect.poll(async () => (await team.seat(MAIN)).sessionStatus).toBe("exited");
    expect(await team.up("shop")).toMatchObject({ [MAIN]: { outcome: "resumed" }, [TWIN]: { outcome: "running" } });
    const request = await team.arrives(MAIN, id, "kill-word");
    expect(["first-word", "startup-mark"].map((word) => count(request, word))).toEqual([1, 1]);
  });

  test("after a clear and a reboot, each seat has its own latest conversation and today's guidance", async () => {
    await clear(MAIN);
    const cleared = await team.tell(MAIN, "cleared-word");
    expect(count(cleared, "first-word")).toBe(0);
    expect(JSON.stringify(cleared.body)).toContain("role-mark");
    await team.tell(TWIN, "twin-again");
    await Promise.all([saved(MAIN, "cleared-word"), saved(TWIN, "twin-again")]);

    await team.host.kill();
    team.host.tmux("kill-server");
    await expect.poll(() => team.host.processes()).toEqual([]);
    writeRig(team, runtime, "culture-changed");
    await team.host.start();
    expect(await team.up("--all")).toMatchObject({ [MAIN]: { outcome: "resumed" }, [TWIN]: { outcome: "resumed" } });
    const [main, twin] = await Promise.all([team.tell(MAIN, "main-back"), team.tell(TWIN, "twin-back")]);
    const words = ["first-word", "cleared-word", "twin-again"];
    expect(words.map((word) => count(main, word))).toEqual([0, 1, 0]);
    expect(words.map((word) => count(twin, word))).toEqual([0, 0, 1]);
    expect(JSON.stringify(main.body)).toContain("culture-changed");
  });

  test("a seat that was cleared and then stopped comes back, without the old conversation", async () => {
    await clear(TWIN);
    await team.client.call(SeatRpc.down, { name: "shop" });
    expect(await team.up("shop")).toMatchObject({ [MAIN]: { outcome: "resumed" } });
    expect(count(await team.tell(TWIN, "twin-anew"), "twin-back")).toBe(0);
  });

  test("neither the repository nor the user's settings were changed", async () => {
    await team.client.call(SeatRpc.down, { name: "shop" });
    expect(readdirSync(team.project)).toEqual([".git"]);
    expect(cli.settings(team.host)).toEqual(settings);
  });

  test("a trust dialog is left to the user, and a seat with nothing to resume says so", async () => {
    const seat = "dev-main@new";
    team.host.write("new/.pi/settings.json", "{}");
    team.host.write("new/.git/HEAD", "ref: refs/heads/main\n");
    const file = team.host.write("new/rig.yaml", rigFile("new", [{ id: "main", runtime }]));
    expect((await team.up(file))[seat].detail).toContain(`rig attach ${seat}`);
    await team.client.call(SeatRpc.down, { name: "new" });
    expect((await team.up("new"))[seat]).toMatchObject({
      outcome: "fresh",
      detail: expect.stringContaining("a new conversation"),
    });

    const raw = await team.post(seat, "too-early", { raw: true });
    const id = await team.post(seat, "trust-word");
    await expect.poll(() => team.message(raw)).toMatchObject({ reason: "the agent is showing a dialog" });
    await team.reaches(seat, "needs_input");
    expect(await team.screen(seat)).toMatch(/trust/i);
    await team.host.json(["answer", seat, "keys", "--text", cli.trust.join(" ")]);
    await team.arrives(seat, id, "trust-word");
    await team.client.call(SeatRpc.down, { name: "new" });
  });

  test("with no native channel, a message is typed, but not over a dialog or a draft", async () => {
    const seat = "dev-main@old";
    const member = { id: "main", runtime, cwd: team.project, env: { RIGMESH_AGENT_CHANNEL: "typed" } };
    await team.up(team.host.write("old/rig.yaml", rigFile("old", [member])));
    model.when("typed-job", () => cli.risky("touch approved"));
    await team.post(seat, "typed-job");
    await team.reaches(seat, "needs_input");
    const id = await team.post(seat, "typed-word");
    await expect.poll(() => team.message(id)).toMatchObject({ reason: "the agent is showing a dialog" });
    team.keys(seat, "Escape");
    expect(JSON.stringify((await team.arrives(seat, id, "typed-word")).body)).toContain(`You are ${seat}`);
    expect(existsSync(join(team.project, "approved"))).toBe(false);

    await team.type(seat, "half a line");
    const second = await team.post(seat, "typed-again");
    await expect.poll(async () => (await team.message(second)).reason).toContain("half typed");
    team.keys(seat, "C-u");
    expect(count(await team.arrives(seat, second, "typed-again"), "half a line")).toBe(0);
    expect(report(seat).handed).toBeUndefined();
    await team.client.call(SeatRpc.down, { name: "old" });
  });

  if (runtime === "pi") return;

  test("builtin:yolo turns prompts off, and they are back when a resumed seat's file no longer has it", async () => {
    const seat = "dev-main@bold";
    team.host.write(".claude/settings.json", '{ "skipDangerousModePermissionPrompt": true }');
    const member = { id: "main", runtime, cwd: team.project, env: { IS_SANDBOX: "1" } };
    const write = (rest) => team.host.write("bold/rig.yaml", rigFile("bold", [{ ...member, ...rest }]));
    const { warnings } = await team.host.json(["up", write({ permission_policy: "builtin:yolo" })]);
    expect(warnings).toEqual([`Permission prompts are off for ${seat}.`]);
    await team.tell(seat, "bold-word");
    await saved(seat, "bold-word");
    expect(await team.host.json(["restart", seat])).toMatchObject({ outcome: "resumed" });
    // Claude Code would ask about this, and Codex's sandbox would keep it from the node.
    model.when("bold-job", () => cli.shell(`${team.host.home}/bin/rig whoami > bold`));
    await team.tell(seat, "bold-job");
    await expect.poll(() => readIfThere(join(team.project, "bold"))).toContain(seat);

    team.host.write(".claude/settings.json", '{ "permissions": { "defaultMode": "default" } }');
    write({ model: cli.model });
    expect(await team.host.json(["restart", seat])).toMatchObject({ outcome: "resumed" });
    model.when("stop-job", () => cli.risky("rig down bold"));
    await team.post(seat, "stop-job");
    await team.reaches(seat, "needs_input");
    expect(model.latest("stop-job").body.model).toBe(cli.model);
  });
}
