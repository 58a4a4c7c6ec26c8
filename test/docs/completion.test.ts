import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { candidates } from "../../src/clients/cli/complete.js";
import { buildProgram } from "../../src/clients/cli/program.js";
import { Host } from "../support/host.js";

const program = await buildProgram();
let host;

beforeAll(async () => {
  host = await Host.create({ database: "fresh" });
  mkdirSync(join(host.folder, "bin"));
  symlinkSync(programPath("rig"), join(host.folder, "bin", "rig"));
});
afterAll(() => host?.destroy());

test.each([
  ["qu", ["queue"]],
  ["queue hand", ["handoff", "handoff-and-complete"]],
  ["queue ls --al", ["--all", "--all-rigs", "--all-hosts"]],
  ["inbox --host dismiss d", ["dismiss"]],
  ["completion ", ["bash", "zsh", "fish"]],
  ["run --workflow ", []],
  ["backup host.gz re", []],
  ["send dev-main@shop -- --", []],
  ["__", []],
])("`rig %s` offers %j", (line, words) => {
  expect(candidates(program, line.split(" ")).map(([word]) => word)).toEqual(words);
});

test("Tab completes commands, flags and files in a real bash", async () => {
  host.write("triage.yaml", "");
  const rc = host.write("rc", `PATH=${host.folder}/bin:$PATH; PS1='> '; eval "$(rig completion bash)"`);
  host.tmux("-f", "/dev/null", "new-session", "-d", "-x", "200", "-c", host.folder, "bash", "--rcfile", rc);
  const screen = () => host.tmux("capture-pane", "-p").trim();
  await expect.poll(screen).toBe(">");
  host.tmux("send-keys", "rig que\tcre\t--dest\tdev-main@shop --body-f\ttri\t");
  await expect.poll(screen).toBe("> rig queue create --destination dev-main@shop --body-file triage.yaml");
});
