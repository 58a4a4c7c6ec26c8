import { execSync } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { readIfThere, rigFile, running } from "../seats/support.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
let team: Team;
let model: MockModel;
beforeEach(async () => {
  model = await MockModel.start();
  team = await Team.start("codex", model);
});
afterEach(async ({ task }) => {
  if (task.result?.state === "fail") console.log(await team.screens());
  model.close();
  await team.destroy();
});

const write = (member) =>
  team.host.write("rig.yaml", rigFile("shop", [{ id: "main", runtime: "codex", cwd: team.project, ...member }]));
const commandLine = (pid) => readIfThere(`/proc/${pid}/cmdline`);
const sh = (line) => execSync(line, { cwd: team.project, env: team.host.env, encoding: "utf8" }).trim();

test("a busy seat resumes after its tmux server and its node were killed", async () => {
  await team.up(write({ supervise: { restart: "never" } }));
  await team.tell(SEAT, "first-word");
  await team.occupy(SEAT, "long-job");
  const servers = team.host.processes().filter((pid) => commandLine(pid).includes("app-server"));
  expect(servers).not.toEqual([]);
  await team.host.kill();
  team.host.tmux("kill-server");
  await team.host.start();
  expect(await team.up("shop")).toMatchObject({ [SEAT]: { outcome: "resumed" } });
  expect(servers.filter(running)).toEqual([]);
  expect(count(await team.tell(SEAT, "back-word"), "first-word")).toBe(1);
});

test("a fragment's token and variables work, and are on no command line", async () => {
  const { host } = team;
  const provider = `name = "own", base_url = "${model.url}/v1", wire_api = "responses"`;
  const path = host.write(
    "agent/config.toml",
    `model_provider = "own"
model_providers.own = { ${provider}, experimental_bearer_token = "s3cret-token", http_headers.x-key = "s3cret-header" }
shell_environment_policy.set.KEY = "s3cret-variable"`,
  );
  const resources = { runtime_resources: [{ id: "config", path, runtime: "codex", type: "codex_config_fragment" }] };
  const profiles = { default: { uses: { runtime_resources: ["config"] } } };
  host.write("agent/agent.yaml", JSON.stringify({ name: "agent", resources, profiles }));
  await team.up(write({ agent_ref: "local:agent" }));
  model.when("show-job", () => CLIS.codex.shell("echo $KEY"));
  const { turns, headers } = await team.tell(SEAT, "show-job");
  expect(turns.at(-1).text).toContain("s3cret-variable");
  expect(headers).toMatchObject({ authorization: "Bearer s3cret-token", "x-key": "s3cret-header" });
  expect(host.processes().filter((pid) => commandLine(pid).includes("s3cret"))).toEqual([]);
});

/** A repository with a remote that is one commit ahead. Codex may write in /tmp, where all of this lies, unless told. */
function repository() {
  const { host } = team;
  host.write(".gitconfig", "[user]\nname = t\nemail = t@example.com\n");
  host.write("project/app/main.txt", "one");
  sh("git add . && git commit -qm First && git clone -q . ../remote && git remote add origin $PWD/../remote");
  sh("git -C ../remote commit -q --allow-empty -m Ahead && mkdir ../own");
  const sandbox = `[sandbox_workspace_write]\nexclude_slash_tmp = true\nwritable_roots = ["${host.folder}/own"]\n`;
  appendFileSync(join(host.folder, ".codex/config.toml"), sandbox);
}

test.each(["native", "typed"])("in a worktree it commits and fetches in its sandbox, unasked (%s)", async (channel) => {
  repository();
  const env = { RIGMESH_AGENT_CHANNEL: channel };
  const changes = await team.up(write({ cwd: join(team.project, "app"), worktree: true, env }));
  expect(changes[SEAT]).toMatchObject({ outcome: "fresh", detail: null });
  const [own, hook] = [join(team.host.folder, "own/note"), join(team.project, ".git/hooks/pre-push")];
  for (const round of ["Fresh", "Resumed"]) {
    const line = `echo ${round} > ../top.txt; git add .. && git commit -qm ${round}; git fetch; touch ${own} ${hook}`;
    model.when(`${round}-job`, () => CLIS.codex.shell(line));
    await team.post(SEAT, `${round}-job`);
    const answer = () => model.latest(`${round}-job`)?.turns.at(-1);
    await expect.poll(answer).toMatchObject({ role: "tool" });
    expect(sh("git log -1 --format=%s rig/shop/dev-main"), answer().text).toBe(round);
    await team.reaches(SEAT, "idle");
    if (round === "Fresh") await team.host.json(["restart", SEAT]);
  }
  expect(sh("git log -1 --format=%s --remotes")).toBe("Ahead");
  expect([own, hook].map(existsSync)).toEqual([true, false]);
});

test("in a worktree of a repository that is not trusted, it asks", async () => {
  repository();
  CLIS.codex.install(team.host, model.url, join(team.host.folder, "own"));
  expect((await team.up(write({ worktree: true })))[SEAT].detail).toContain(`rig attach ${SEAT}`);
  expect(await team.screen(SEAT)).toMatch(/trust/i);
});
