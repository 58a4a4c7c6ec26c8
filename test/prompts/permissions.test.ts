import { join } from "node:path";
import { expect, test } from "vitest";
import { describePermission } from "../../src/features/agents/claude/permission-request.js";
import { readRig } from "../../src/features/seats/spec/read-rig.js";
import { scratch } from "../files/scratch.js";

function load(forRig, forMember) {
  const members = `[{id: a, runtime: codex, permissions: {allow: ${forMember}}}, {id: b, runtime: pi}]`;
  const text = `name: shop\npermissions: {allow: ${forRig}}\npods: [{id: dev, members: ${members}}]`;
  return readRig(join(scratch({ "rig.yaml": text }), "rig.yaml"), {});
}

test("a member's pre-approved commands add to its rig's", () => {
  const { plan } = load("[npm test]", '[" git  commit ", npm test, ./check.sh]');
  expect(plan.seats.map(({ allow }) => allow)).toEqual([["npm test", "git commit", "./check.sh"], ["npm test"]]);
  expect(load("[]", "[]").plan.seats[0].allow).toBeUndefined();
});

test.each(["", " ", "*", "npm *", "Bash(npm test)", "npm test; ls", "a\nb", "echo $HOME"])(
  "%j cannot be pre-approved",
  (command) => {
    const { plan, problems } = load(JSON.stringify([command]), "[]");
    expect(plan).toBeUndefined();
    expect(JSON.stringify(problems)).toContain("first words of one command");
  },
);

test("Claude Code's prompt names what always would allow, and offers none that would be a wildcard", () => {
  const asked = (command) => describePermission({ cwd: "/shop", tool_name: "Bash", tool_input: { command } });
  expect(asked("make all").detail).toBe("Tool: Bash\nFolder: /shop\nAlways allows: Bash(make all)\n\nmake all");
  expect(asked("rm *.o").choices.map(({ id }) => id)).toEqual(["allow", "deny"]);
});
