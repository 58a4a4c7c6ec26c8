import { once } from "node:events";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listRuns, resumeRun } from "../support/calls.js";
import { DATABASES, Host } from "../support/host.js";
import { isAlive, mark, mockServer, Project, shell, statusesOf, value } from "./support.js";

async function crash(host) {
  await host.kill();
  await host.start();
}

describe.each(DATABASES)("a node on the %s database", (database) => {
  let host;
  beforeAll(async () => {
    host = await Host.start({ database });
  });
  afterAll(() => host.destroy());

  test("killed inside each kind of step, repeats only what is safe to repeat", async () => {
    let answering = false;
    const chat = { choices: [{ message: { content: "hi" }, finish_reason: "stop" }] };
    using server = await mockServer(({ url }) =>
      url === "/busy" && !answering ? { status: 503 } : answering ? { body: chat } : undefined,
    );
    const http = (name, action, more) => ({ name, action, config: { url: `${server.url}/${name}` }, ...more });
    const held = (name) => `echo $$ >> pids; ${mark(name, "go")}`;
    const project = new Project(
      host,
      {
        steps: [
          http("get", "http_get"),
          http("post", "http_post", { on_failure: "retry" }),
          http("safe_post", "http_post", { idempotent: true }),
          http("busy", "http_get", { retry_policy: { max_attempts: 1000, backoff_sec: 0.2 } }),
          { name: "model", action: "llm_invoke", config: { prompt: "hello" } },
          shell("shell", held("shell"), { on_failure: "skip" }),
          shell("safe_shell", `[ -e safe_shell ] || { ${held("safe_shell")}; }`, { idempotent: true }),
          { name: "script", action: "external", config: { script: "held.sh" } },
        ],
      },
      { files: { ".env": `OPENAI_BASE_URL=${server.url}/model`, "held.sh": held("script") } },
    );
    await project.start();
    const pids = () => project.read("pids").split("\n").filter(Boolean).map(Number);
    await expect.poll(() => [new Set(server.requests.map(({ url }) => url)).size, pids().length]).toEqual([5, 3]);
    await host.kill();
    answering = true;
    await host.start();

    const run = await project.end();
    expect(run).toMatchObject({ status: "waiting", error_code: "step_interrupted" });
    expect(Object.keys(run.steps).filter((name) => run.steps[name].status !== "succeeded")).toEqual([
      "post",
      "shell",
      "script",
    ]);
    expect(["/get", "/post", "/safe_post", "/model"].map((path) => server.to(path).length)).toEqual([2, 1, 2, 2]);
    expect(new Set(server.to("/safe_post").map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
    expect(pids().map(isAlive)).toEqual([false, false, false]);
    expect((await host.json(["inbox"])).length).toBe(3);

    project.write("go");
    await project.resume({ step: "post", output: "it had arrived" });
    expect((await project.resume()).status).toBe("succeeded");
    expect([server.to("/post").length, project.runsOf("shell"), project.runsOf("script")]).toEqual([1, 2, 2]);
  });

  test("killed after two of three parallel steps, considers only the third, and a follower sees it through", async () => {
    const steps = [shell("a", mark("a")), shell("b", mark("b")), shell("c", mark("c", "go"))];
    const project = new Project(host, { steps: steps.map((step) => ({ ...step, idempotent: true })) });
    const follower = host.spawn(["run", project.file, "--json"]);
    const exit = once(follower, "close");
    await expect.poll(() => project.runsOf("c")).toBe(1);
    project.id = (await listRuns(project.client, { limit: 1 })).entries[0].id;
    await project.until({ a: "succeeded", b: "succeeded" });
    await crash(host);
    await expect.poll(() => project.runsOf("c")).toBe(2);
    project.write("go");
    expect(await exit).toEqual([0, null]);
    expect(["a", "b", "c"].map((name) => project.runsOf(name))).toEqual([1, 1, 2]);
  });
});

describe("a node", () => {
  let host;
  beforeAll(async () => {
    host = await Host.start();
  });
  afterAll(() => host.destroy());

  test("killed on both sides of each step boundary, sends no POST twice and repeats no finished step", async () => {
    const names = ["s0", "s1", "s2", "s3", "s4", "s5"];
    let killed = 0;
    // Each answer races a kill, so kills fall before, in and after the commits that end one step and start the next.
    using server = await mockServer(({ url }) => {
      const { pid } = host;
      if (killed !== pid)
        setTimeout(() => process.kill(pid, "SIGKILL"), [0, 0, 1, 2, 3, 5][names.indexOf(url.slice(1))]);
      killed = pid;
      return { body: { url } };
    });
    const steps = names.flatMap((name, n) => [
      { name, action: "http_post", config: { url: `${server.url}/${name}` }, depends_on: n ? [`pure${n - 1}`] : [] },
      value(`pure${n}`, `{{ state.steps.${name}.output }}`, { depends_on: [name] }),
    ]);
    const project = new Project(host, { steps });
    const quiet = { start: false };
    const client = { env: project.client.env, call: (method, request) => project.client.call(method, request, quiet) };
    const status = () =>
      listRuns(client, { limit: 1 }).then(
        ({ entries }) => entries[0],
        () => undefined,
      );
    await project.start();

    for (let kills = 0; ; ) {
      if (killed === host.pid) {
        await expect.poll(() => isAlive(killed), { interval: 5 }).toBe(false);
        await host.start();
        kills++;
      }
      const run = await status();
      if (run?.status === "succeeded" && killed !== host.pid) {
        expect(kills).toBeGreaterThan(0);
        break;
      }
      if (run?.status !== "waiting") continue;
      // A person finds out whether the POST arrived, and answers for it or sends it.
      const [step] = run.error.split(":");
      const answer = server.to(`/${step}`).length > 0 ? { step, output: { url: `/${step}` } } : {};
      await resumeRun(client, project.id, answer).catch((error) => expect(error.code).toBe("node_unreachable"));
    }
    expect(server.requests.map(({ url }) => url.slice(1))).toEqual(names);
    const run = await project.get();
    expect(names.map((_, n) => run.steps[`pure${n}`].output.url.slice(1))).toEqual(names);
    expect((await host.json(["state", "get", project.id])).map(({ version }) => version)).toEqual(Array(12).fill(1));
  });

  test("that is restored from a backup does not go on with a run unasked", async () => {
    const steps = [shell("a", mark("a", "go"), { idempotent: true }), shell("b", mark("b"), { depends_on: ["a"] })];
    const project = await new Project(host, { steps }).start();
    const { path } = await host.json(["backup", "runs.gz"]);
    project.write("go");
    await project.end();
    await host.stop();
    await host.json(["backup", "restore", path]);
    await host.start();
    await expect
      .poll(() => project.get())
      .toMatchObject({ status: "waiting", error: expect.stringContaining("backup") });
    expect(project.runsOf("b")).toBe(1);
  });

  test("that is stopped ends its steps' processes", async () => {
    const project = await new Project(host, { steps: [shell("a", "echo $$ > pid; exec sleep 300")] }).start();
    await expect.poll(() => project.read("pid")).toMatch(/\d/);
    await host.stop();
    expect(isAlive(Number(project.read("pid")))).toBe(false);
    await host.start();
    expect(statusesOf(await project.end())).toEqual({ a: "waiting" });
  });

  test.runIf(process.env.RIG_TEST_POSTGRES)(
    "that keeps losing its database connection sends each POST once",
    async () => {
      const admin = postgres(host.env.OPENRIG_DATABASE_URL, { max: 1 });
      await admin`select 1`;
      const cuts = [];
      using server = await mockServer(() => {
        const cut = admin`select pg_terminate_backend(pid) from pg_locks
        where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())`;
        if (server.requests.length % 2) cuts.push(cut.execute());
        return {};
      });
      const post = (n) => ({
        name: `s${n}`,
        action: "http_post",
        config: { url: `${server.url}/${n}` },
        depends_on: n ? [`s${n - 1}`] : [],
      });
      const run = await new Project(host, { steps: Array.from({ length: 20 }, (_, n) => post(n)) }).run();
      expect((await Promise.all(cuts)).flat().length).toBeGreaterThan(0);
      await admin.end();
      expect(run.status).toBe("succeeded");
      expect(server.requests.map(({ url }) => url)).toEqual(Array.from({ length: 20 }, (_, n) => `/${n}`));
    },
  );
});
