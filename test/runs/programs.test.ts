import { afterAll, beforeAll, expect, test } from "vitest";
import { Host } from "../support/host.js";
import { isAlive, Project, shell, statusesOf } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const ask = { on_failure: "fallback_to_human" };
const outcomes = (run) =>
  Object.fromEntries(Object.entries(run.steps).map(([name, step]) => [name, step.output?.stdout ?? step.error]));

test("a failing line ends a step, and a #! line picks the shell", async () => {
  const text = `a 'b' "$(touch ran)"`;
  const commands = {
    line: "cd missing\ntouch ran",
    handled: "false || echo fine",
    pipe: "false | cat",
    bashLine: "#!/bin/bash\nfalse\ntouch ran",
    bashPipe: "#!/usr/bin/env bash\nfalse | cat\ntouch ran",
    bash: `#!/usr/bin/env bash\nwords=(one {{ state.text }})\nprintf %s "\${words[1]}"`,
    optedOut: "set +e\nfalse\necho on",
    node: "#!/usr/bin/env node\nprocess.stdout.write(process.env.TEXT)",
    absent: "#!/no/such/bash\ntrue",
  };
  const config = { env: { TEXT: "{{ state.text }}" } };
  const project = new Project(host, {
    steps: Object.entries(commands).map(([name, command]) => shell(name, command, { ...ask, config })),
  });
  expect(outcomes(await project.run({ text }))).toEqual({
    line: expect.stringMatching(/exited with code \d: .*missing/),
    handled: "fine\n",
    pipe: "",
    bashLine: "The program exited with code 1.",
    bashPipe: "The program exited with code 1.",
    bash: text,
    optedOut: "on\n",
    node: text,
    absent: "/no/such/bash could not be started (ENOENT).",
  });
  expect(project.has("ran")).toBe(false);
  const spliced = new Project(host, { steps: [shell("a", "#!/usr/bin/env node\nconsole.log({{ state.text }})")] });
  await expect(spliced.run({ text })).rejects.toThrow("Pass it as a variable");
});

test("output that is not UTF-8 is not passed off as text", async () => {
  const steps = [shell("latin", "printf 'caf\\351'", ask), shell("log", "printf '\\351' >&2; printf é", ask)];
  expect(outcomes(await new Project(host, { steps }).run())).toEqual({
    latin: expect.stringContaining("not UTF-8"),
    log: "é",
  });
});

test("steps behave alike whether the node or its helper starts them", async () => {
  const streams = "cat /dev/stdin; echo a; echo b > /dev/stdout; echo c > /dev/stderr; echo d >&2";
  const last = { depends_on: ["s59"], ...ask };
  const project = new Project(
    host,
    {
      steps: [
        ...Array.from({ length: 60 }, (_, n) => shell(`s${n}`, streams, { depends_on: n ? [`s${n - 1}`] : [] })),
        shell("large", "head -c 3000000 /dev/zero | tr '\\0' x", last),
        shell("endless", "yes", last),
        shell("slow", "sleep 600 & echo $! > pid; wait", { ...last, config: { timeout: 1 } }),
        { name: "state", action: "external", config: { script: "state.sh" }, ...last },
      ],
    },
    { files: { "state.sh": "cat /dev/stdin" } },
  );
  const run = await project.run();
  const chain = Object.values(run.steps).slice(0, 60);
  expect(new Set(chain.map(({ output }) => `${output.stdout}|${output.stderr}`))).toEqual(new Set(["a\nb\n|c\nd\n"]));
  expect(statusesOf(run)).toMatchObject({ large: "succeeded", endless: "waiting", slow: "waiting" });
  expect(run.steps.large.output.stdout).toBe("x".repeat(3_000_000));
  expect([run.steps.endless.error_code, run.steps.slow.error_code]).toEqual(["limit_exceeded", "timeout"]);
  expect(isAlive(Number(project.read("pid")))).toBe(false);
  expect(run.steps.state.output.state.steps.s0.output.stdout).toBe("a\nb\n");
});
