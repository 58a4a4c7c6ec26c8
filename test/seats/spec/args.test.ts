import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { splitArguments } from "../../../src/features/agents/codex/args.js";
import { readRig } from "../../../src/features/seats/spec/read-rig.js";
import { scratch } from "../../files/scratch.js";

function load(member) {
  const folder = scratch({
    "rig.yaml": `name: shop\npods:\n  - id: dev\n    members:\n      - { id: a, ${member} }\n`,
  });
  return readRig(join(folder, "rig.yaml"));
}

test("args are kept as written", () => {
  const { plan, problems } = load('runtime: pi, args: [--name, "a b", --max, 1.10]');
  expect(problems).toEqual([]);
  expect(plan.seats[0].args).toEqual(["--name", "a b", "--max", "1.10"]);
});

test.each([
  ["runtime: claude-code, command: [claude, --verbose]", "use `args"],
  ["command: [cat], args: [-n]", "go in `command`"],
  ["runtime: claude-code, args: [--resume=abc]", "rig adopt"],
  ["runtime: claude-code, args: [--settings, mine.json]", "claude_settings_fragment"],
  ["runtime: codex, args: [-C, ..]", "`cwd`"],
  ["runtime: pi, args: [--model chosen]", "its own item"],
])("%s is an error", (member, hint) => {
  expect(load(member).problems).toMatchObject([{ severity: "error", line: 5, hint: expect.stringContaining(hint) }]);
});

test("Codex's settings are found in each spelling", () => {
  expect(splitArguments(["-m", "x", "-sread-only", "--enable", "a", "--ask-for-approval=never", "--oss"])).toEqual({
    settings: ['sandbox_mode="read-only"', "features.a=true", 'approval_policy="never"'],
    rest: ["-m", "x", "--oss"],
  });
  fc.assert(
    fc.property(fc.string(), (value) => {
      const setting = `key=${value}`;
      for (const args of [["-c", setting], [`-c${setting}`], ["--config", setting], [`--config=${setting}`]])
        expect(splitArguments([...args, "--oss"])).toEqual({ settings: [setting], rest: ["--oss"] });
    }),
  );
});
