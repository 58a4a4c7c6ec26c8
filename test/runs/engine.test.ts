import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { cancelRun, listRuns, readEvents, resumeRun } from "../support/calls.js";
import { DATABASES, Host } from "../support/host.js";
import { isAlive, mark, mockServer, Project, shell, statusesOf, value } from "./support.js";

describe.each(DATABASES)("on the %s database", (database) => {
  let host;
  beforeAll(async () => {
    host = await Host.start({ database });
  });
  afterAll(() => host.destroy());

  test("a chain passes typed values on, and `get` shows each step", async () => {
    const project = new Project(host, {
      metadata: { name: "chain" },
      inputs: { count: "integer" },
      steps: [
        value("second", { twice: "{{ state.steps.first.output.n | times: 2 }}" }, { depends_on: ["first"] }),
        value("first", { n: "{{ state.count }}", text: "a\u0000\ud800" }),
      ],
      outputs: { twice: "{{ state.steps.second.output.twice }}", big: "{{ state.inputs.count > 7 }}" },
    });
    const run = await project.run({ count: 21 });
    expect(run).toMatchObject({
      name: "chain",
      status: "succeeded",
      inputs: { count: 21 },
      outputs: { twice: 42, big: true },
    });
    expect(run.steps.first.output.text).toBe("a\u0000\ud800");
    expect(run.steps.second).toMatchObject({
      action: "json_parse",
      depends_on: ["first"],
      input: { twice: 42 },
      attempts: 1,
    });
    const kinds = [];
    for await (const { kind } of readEvents(project.client, { after: 0, subject: run.id })) kinds.push(kind);
    expect(kinds.join(" ")).toBe("run.started step.started step.succeeded step.started step.succeeded run.succeeded");
  });

  test("a rollback reruns a step and its descendants under a new key, and old versions stay", async () => {
    const project = new Project(host, {
      steps: [
        shell("a", mark("a")),
        shell("b", `${mark("b")}; printf $OPENRIG_STEP_KEY`, { depends_on: ["a"] }),
        shell("c", mark("c"), { depends_on: ["b"] }),
        shell("aside", mark("aside"), { depends_on: ["a"] }),
      ],
      outputs: { key: "{{ state.steps.b.output.stdout }}" },
    });
    const first = await project.run();
    await expect(project.resume()).rejects.toMatchObject({ code: "invalid_transition" });
    await expect(project.resume({ from: "bb" })).rejects.toMatchObject({ code: "step_not_found" });
    project.write("flow.yaml", "the run has its own copy");
    const second = await project.resume({ from: "b" });
    expect(["a", "b", "c", "aside"].map((name) => project.runsOf(name))).toEqual([1, 2, 2, 1]);
    expect(second.outputs.key).not.toBe(first.outputs.key);
    const history = await host.json(["state", "history", project.id, "b"]);
    expect(history.map(({ payload }) => payload.stdout).sort()).toEqual([first.outputs.key, second.outputs.key]);
    expect((await host.refusal(["state", "put", project.id, "b", "--payload", "1"])).message).toContain("is a run");
  });

  test("an output of 16 MiB reaches the next step whole, and a larger one is refused", async () => {
    const print = (bytes) => `head -c ${bytes} /dev/zero | tr '\\0' x`;
    const run = await new Project(host, {
      steps: [
        shell("big", print(LIMITS.outputBytes)),
        shell("count", "printf %s {{ state.steps.big.output.stdout }} | wc -c", { depends_on: ["big"] }),
        shell("over", print(LIMITS.outputBytes + 1), { depends_on: ["count"], on_failure: "retry" }),
      ],
    }).run();
    expect(run.steps.big.output.stdout.length).toBe(LIMITS.outputBytes);
    expect(Number(run.steps.count.output.stdout)).toBe(LIMITS.outputBytes);
    expect(run.steps.over).toMatchObject({
      status: "failed",
      attempts: 1,
      error: "The output is over the limit of 16 MiB.",
    });
  });
});

describe("policies", () => {
  let host;
  beforeAll(async () => {
    host = await Host.start();
  });
  afterAll(() => host.destroy());

  test("independent steps run at once, up to max_parallel", async () => {
    const steps = ["a", "b", "c"].map((name) => shell(name, mark(name, "go")));
    const project = await new Project(host, { steps }, { files: { ".openrig.yaml": "max_parallel: 2" } }).start();
    await expect.poll(() => project.runsOf("a") + project.runsOf("b")).toBe(2);
    expect(statusesOf(await project.get())).toEqual({ a: "running", b: "running", c: "pending" });
    project.write("go");
    expect((await project.end()).status).toBe("succeeded");
  });

  test("a false condition and a skipped failure give null, and dependents go on", async () => {
    const run = await new Project(host, {
      steps: [
        shell("never", "echo {{ env.NOT_SET }}", { when: "{{ state.inputs.n > 3 }}" }),
        shell("always", "true", { when: "{{ state.inputs.n == 1 }}" }),
        shell("broken", "echo oops >&2; exit 3", { on_failure: "skip" }),
        value("last", ["{{ state.steps.never.output.stdout }}", "{{ state.steps.broken.output }}"], {
          depends_on: ["never", "broken"],
        }),
      ],
    }).run({ n: 1 });
    expect(statusesOf(run)).toEqual({ never: "skipped", always: "succeeded", broken: "skipped", last: "succeeded" });
    expect(run.steps.broken.error).toBe("The program exited with code 3: oops");
    expect(run.steps.last.output).toEqual([null, null]);
  });

  test("a failure lets running steps finish, starts no other, and a resume goes on from it", async () => {
    const project = await new Project(host, {
      steps: [
        shell("flaky", `${mark("flaky")}; test -e fixed`),
        shell("slow", mark("slow", "go")),
        shell("after_slow", "true", { depends_on: ["slow"] }),
      ],
    }).start();
    await project.until({ flaky: "failed" });
    project.write("go");
    const failed = await project.end();
    expect(failed).toMatchObject({ status: "failed", outputs: null, error: "flaky: The program exited with code 1." });
    expect(statusesOf(failed)).toEqual({ flaky: "failed", slow: "succeeded", after_slow: "pending" });
    project.write("fixed");
    expect(await project.resume()).toMatchObject({
      status: "succeeded",
      error: null,
      steps: { flaky: { attempts: 2, error: null } },
    });
    expect(project.runsOf("slow")).toBe(1);
  });

  test("retries keep one key, back off, and end in the inbox, where a person answers", async () => {
    const project = new Project(host, {
      steps: [
        shell("score", "echo $OPENRIG_STEP_KEY >> keys; false", {
          on_failure: "fallback_to_human",
          retry_policy: { max_attempts: 3, backoff_sec: 0.01 },
          output_schema: { points: "integer" },
        }),
        shell("other", `${mark("other")}; false`, { on_failure: "fallback_to_human" }),
      ],
      outputs: { points: "{{ state.steps.score.output.points }}" },
    });
    const { id, status } = await project.run();
    expect(status).toBe("waiting");
    expect(project.read("keys")).toBe(`${id}.score.1\n`.repeat(3));
    const waits = [];
    for await (const { data } of readEvents(project.client, { after: 0, subject: id, kinds: ["step.retrying"] }))
      waits.push(data.retry_in_ms);
    expect(waits).toEqual([10, 20]);
    // The inbox is in order of age, and the two steps race.
    expect((await host.json(["inbox"])).sort((a, b) => b.subject.localeCompare(a.subject))).toMatchObject([
      {
        kind: "step",
        subject: `${id}/score`,
        action: expect.stringContaining(`rig resume ${id} --step score --output`),
      },
      { subject: `${id}/other` },
    ]);

    const wrong = await host.refusal(["resume", id, "--step", "score", "--output", '{"points": "9"}']);
    expect(wrong).toMatchObject({
      error: "schema_mismatch",
      message: expect.stringContaining("output.points must be integer"),
    });
    expect((await project.resume({ step: "score", output: { points: 9 } })).status).toBe("waiting");
    expect(project.runsOf("other")).toBe(1);
    expect(await host.json(["resume", id, "--step", "other", "--skip"])).toMatchObject({
      status: "succeeded",
      outputs: { points: 9 },
    });
    expect(await host.json(["inbox"])).toEqual([]);
  });

  const FAMILY = "sleep 300 & echo $! >> pids; (setsid sleep 300 & echo $! >> pids); echo $$ >> pids; wait";
  const pidsOf = (project) => project.read("pids").split("\n").filter(Boolean).map(Number);

  test("a step that times out ends with all its children", async () => {
    const project = new Project(host, { steps: [shell("hang", FAMILY, { config: { timeout: 1 } })] });
    expect((await project.run()).steps.hang).toMatchObject({ status: "failed", error_code: "timeout" });
    expect(pidsOf(project).map(isAlive)).toEqual([false, false, false]);
  });

  test("a cancel ends the run's processes, and a resume takes it up again", async () => {
    const project = await new Project(host, {
      steps: [shell("hang", `test -e pids || { ${FAMILY}; }`), shell("next", "true", { depends_on: ["hang"] })],
    }).start();
    await expect.poll(() => pidsOf(project).length).toBe(3);
    expect((await host.json(["cancel", project.id])).status).toBe("canceled");
    expect(pidsOf(project).map(isAlive)).toEqual([false, false, false]);
    expect(statusesOf(await project.end())).toEqual({ hang: "canceled", next: "pending" });
    expect((await cancelRun(project.client, project.id)).status).toBe("canceled");
    expect((await project.resume()).status).toBe("succeeded");
    await expect(cancelRun(project.client, project.id)).rejects.toMatchObject({ code: "invalid_transition" });
  });

  test("a rollback does not repeat a failed step beside it, and is not held up by it", async () => {
    const project = new Project(host, { steps: [shell("a", mark("a")), shell("b", `${mark("b")}; false`)] });
    await project.run();
    expect(statusesOf(await project.resume({ from: "a" }))).toEqual({ a: "succeeded", b: "waiting" });
    expect([project.runsOf("a"), project.runsOf("b")]).toEqual([2, 1]);
    await cancelRun(project.client, project.id);
  });

  test("a rollback of a step that is running ends it first", async () => {
    const command =
      "if [ -e pids ]; then test -e ended; else trap 'sleep 0.2; touch ended; exit' TERM; trap '' HUP PIPE; echo $$ > pids; sleep 300 & wait; fi";
    const project = await new Project(host, { steps: [shell("a", command)] }).start();
    await expect.poll(() => pidsOf(project).length).toBe(1);
    expect(await project.resume({ from: "a" })).toMatchObject({ status: "succeeded", steps: { a: { attempts: 2 } } });
  });

  test("on a full node, the most urgent run gets the next slot", async () => {
    const held = [];
    using server = await mockServer(({ url }) => (url === "/hold" ? new Promise((release) => held.push(release)) : {}));
    const get = (name, path) => ({ name, action: "http_get", config: { url: server.url + path } });
    const steps = Array.from({ length: LIMITS.stepsAtOnce }, (_, index) => get(`s${index}`, "/hold"));
    const hog = await new Project(host, { steps }, { files: { ".openrig.yaml": "max_parallel: 1000" } }).start();
    await expect.poll(() => held.length).toBe(LIMITS.stepsAtOnce);
    const waiting = [];
    for (const priority of ["routine", "critical", "urgent"]) {
      waiting.push(await new Project(host, { steps: [get("a", `/${priority}`)] }).start({ priority }));
    }
    expect(await (await fetch(`${host.url}/metrics`)).text()).toContain("\nrig_run_steps_ready 3\n");
    held[0]({});
    await Promise.all(waiting.map((project) => project.end()));
    expect(server.requests.slice(-3).map(({ url }) => url)).toEqual(["/critical", "/urgent", "/routine"]);
    for (const release of held) release({});
    expect((await hog.end()).status).toBe("succeeded");
  });

  test("a start repeated with its id makes one run", async () => {
    const project = new Project(host, { steps: [shell("a", mark("a"))] });
    await Promise.all([project.start({ id: "once" }), project.start({ id: "once" })]);
    await project.end();
    expect((await project.start({ id: "once" })).started.status).toBe("succeeded");
    expect(project.runsOf("a")).toBe(1);
  });

  test("refused writes that share commits with running steps repeat and lose none", async () => {
    const steps = Array.from({ length: 150 }, (_, n) =>
      value(`s${n}`, [n], { depends_on: n > 0 ? [`s${n - 1}`] : [] }),
    );
    const project = await new Project(host, {
      steps: [...steps, shell("last", mark("last"), { depends_on: ["s149"] })],
    }).start();
    const client = host.client({ batch: true });
    while (!project.has("last"))
      await expect(resumeRun(client, "nothing")).rejects.toMatchObject({ code: "run_not_found" });
    const run = await project.end();
    expect(Object.values(run.steps).filter(({ status, attempts }) => status !== "succeeded" || attempts !== 1)).toEqual(
      [],
    );
  });

  test("runs are listed newest first, and by status", async () => {
    const passed = await new Project(host, { steps: [value("a", [])] }).run();
    const failed = await new Project(host, {
      steps: [value("a", [])],
      outputs: { x: "{{ state.steps.a.output.no }}" },
    }).run();
    expect(failed.error).toContain("undefined variable: state.steps.a.output.no");
    expect(await host.json(["list", "--limit", "2"])).toMatchObject([
      { id: failed.id, name: "flow", status: "failed", duration_ms: expect.any(Number) },
      { id: passed.id },
    ]);
    expect((await listRuns(host.client(), { limit: 1, status: "succeeded" })).entries[0].id).toBe(passed.id);
  });
});
