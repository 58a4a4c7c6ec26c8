import { execSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { rigFile } from "../seats/support.js";
import { CLIS } from "./clis.js";
import { MockModel } from "./mock-model.js";
import { Team } from "./team.js";

test("trust is asked once for the worktrees of a clone, and apart for another clone", async () => {
  const model = await MockModel.start();
  const team = await Team.start("claude-code", model);
  onTestFinished(() => team.destroy().finally(() => model.close()));
  const { host, project } = team;
  host.write(".gitconfig", "[user]\nname = t\nemail = t@example.com\n");
  execSync("git commit -q --allow-empty -m First && git clone -q . ../other", { cwd: project, env: host.env });
  CLIS["claude-code"].install(host, model.url, join(host.folder, "unrelated"));
  const startup = { actions: [{ type: "send_text", value: "first-word" }] };
  const member = (id, cwd, rest = {}) => ({ id, runtime: "claude-code", cwd, worktree: true, ...rest });
  const members = [member("a", project), member("b", project, { startup }), member("c", join(host.folder, "other"))];
  await team.up(host.write("rig.yaml", rigFile("shop", members)));

  await team.reaches("dev-a@shop", "needs_input");
  await host.json(["answer", "dev-a@shop", "keys", "--text", CLIS["claude-code"].trust.join(" ")]);
  await expect.poll(() => model.latest("first-word")).toBeDefined();
  expect(await team.screen("dev-c@shop")).toMatch(/trust/i);
});
