import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { nodeLog } from "../../src/api/home.js";
import { packagePath } from "../../src/base/programs.js";
import { checkRun, listRuns } from "../support/calls.js";
import { Host, TOKEN } from "../support/host.js";
import { databaseText, mark, mockServer, Project, shell, value } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

test("every mistake is reported at once, with its place, and nothing runs", async () => {
  const project = new Project(
    host,
    `inputs: { ticket: integr }
steps:
  - { name: ok, action: shell_exec, config: { command: touch ran } }
  - { name: ok, action: shell_exec, config: { command: ls } }
  - { name: a, action: http_gte }
  - { name: b, action: http_get, depends_on: [okk] }
  - { name: c, action: external, config: { script: gone.py }, depends_on: [d] }
  - { name: d, action: json_parse, config: { path: "$[" }, depends_on: [c], on_failure: ignore }
  - name: e
    action: shell_exec
    depend_on: []
    config:
      command: "echo {{ state.steps.ok.output }}"
      f: "{{ state.inputs.tiket }}"
      g: "{{ env.NOT_SET }}"
      h: "{{ config.h }}"
      i: "{{ 1 | nope }}"
      timeout: -1
  - { name: j, action: truncate_text, config: { input: "{{ steps.ok }}" }, when: "{{ 1 }} > 2" }
outputs: { k: "{{ state.steps.z.output }}" }
`,
  );
  const { error, problems } = await host.refusal(["run", project.file]);
  expect(error).toBe("invalid_file");
  expect(
    problems.map(({ line, column, message }) => `${line}:${column} ${message.replace(project.folder, "…")}`),
  ).toMatchInlineSnapshot(`
    [
      "1:19 "integr" is not a type.",
      "4:13 The name "ok" is used twice.",
      "5:24 "action" must be one of http_get, http_post, shell_exec, external, json_parse, truncate_text, llm_invoke, agent, mcp_call, not "http_gte".",
      "6:5 The step "b" needs "url" in its config.",
      "6:47 "b" depends on "okk", which does not exist.",
      "7:52 There is no script …/gone.py.",
      "7:63 The dependencies form a cycle: c → d → c.",
      "8:52 This is not a JSONPath: unclosed bracketed selection ('$[':2).",
      "8:89 "on_failure" must be one of fail, retry, skip, fallback_to_human, not "ignore".",
      "11:5 Unknown key "depend_on".",
      "13:16 "e" uses the output of "ok", which does not come before it.",
      "14:10 The workflow has no input "tiket".",
      "15:10 The variable NOT_SET is not set.",
      "16:10 config.h refers to itself.",
      "17:10 This template cannot be read: undefined filter: nope.",
      "18:16 "timeout" must be > 0.",
      "19:39 The step has no limit.",
      "19:56 A template cannot see "steps".",
      "19:82 A condition must be one whole expression.",
      "20:15 There is no step "z".",
    ]
  `);
  expect(project.has("ran")).toBe(false);
  expect((await listRuns(project.client, { limit: 1 })).entries).toEqual([]);
});

test("input is checked at any depth with no coercion, and defaults are filled in", async () => {
  const project = new Project(host, {
    inputs: {
      ticket: "integer",
      issue: { type: "string", title: "string", author: { name: "string" } },
      limit: { type: "integer", minimum: 1, default: 5 },
      note: { type: "string", required: false },
    },
    steps: [value("a", "{{ state.inputs }}")],
  });
  const issue = { type: "bug", title: "t", author: { name: "n" } };
  await expect(project.run({ ticket: "7", issue: { ...issue, author: {} }, limt: 1 })).rejects.toMatchObject({
    code: "invalid_input",
    fields: {
      faults: [
        "input.ticket must be integer",
        "input.issue.author.name is missing",
        'input.limt is unknown (did you mean "limit"?)',
      ],
    },
  });
  await expect(project.run([])).rejects.toMatchObject({ code: "invalid_input" });
  expect((await project.run({ ticket: 7, issue })).steps.a.output).toEqual({ ticket: 7, issue, limit: 5 });
});

test("a file as people save it gives the same plan as a clean one", async () => {
  const clean = new Project(host, { steps: [shell("1", "true"), shell("b", "true", { depends_on: ["1"] })] });
  const saved = new Project(
    host,
    "\ufeff---\r\nversion: 1.0 # old\r\nsteps:\r\n  - &base { name: 1, action: shell_exec, config: { command: true } }\r\n  - <<: *base\r\n    name: b\r\n    depends_on: [1]\r\n",
    {
      files: {
        ".env": "\ufeffexport A='b c' # note\r\nD=e\r\n",
        "openmontage.yaml": "log_level: INFO\nstorage: { type: sqlite }",
      },
    },
  );
  const [expected, found] = await Promise.all(
    [clean, saved].map(({ client, file }) => checkRun(client, { file, directory: host.folder })),
  );
  expect(found.steps).toEqual(expected.steps);
  expect(found.warnings.join()).toContain("`storage` block is ignored");
  saved.write("flow.yaml", JSON.stringify({ steps: [value("a", ["{{ env.A }}", "{{ env.D }}"])] }));
  expect((await saved.run()).steps.a.output).toEqual(["b c", "e"]);
});

test("the example in the manual runs", async () => {
  const [, workflow] = /```yaml\n(.*?)```/s.exec(readFileSync(packagePath("docs", "workflows.md"), "utf8"));
  expect((await new Project(host, workflow).run({ folder: "." })).outputs).toEqual({ files: 1, crowded: false });
});

test("a dry run runs nothing, and names a variable that is not set", async () => {
  const project = new Project(host, {
    inputs: { n: "integer" },
    steps: [shell("a", `${mark("a")} {{ env.LATER }} {{ env.X | default: 1 }}`)],
  });
  const { code, stdout, stderr } = await host.rig(["run", project.file, "--dry-run"]);
  expect([code, project.runsOf("a")]).toEqual([0, 0]);
  expect(stdout).toContain("with 1 step. Nothing was run.");
  expect(stderr.match(/The variable \w+/g)).toEqual(["The variable LATER"]);
  expect((await host.refusal(["run", project.file, "--dry-run", "--input", "{}"])).error).toBe("invalid_input");
});

test("the command shows progress and state, and its exit code says how the run ended", async () => {
  const workflow = JSON.stringify({
    steps: [
      value("a", { n: "{{ state.n }}" }),
      shell("b", "exit {{ state.steps.a.output.n }}", { depends_on: ["a"], config: { debug: true } }),
    ],
    outputs: { n: "{{ state.n }}" },
  });
  const passed = await host.rig(["run", "-", "--input", '{"n": 0}'], { input: workflow });
  expect(passed).toMatchObject({ code: 0, stdout: expect.stringContaining('"n": 0') });
  expect(passed.stderr).toMatch(
    /succeeded a[\s\S]*b: state before[\s\S]*b: state after[\s\S]*"exit_code": 0[\s\S]*succeeded b/,
  );

  const file = host.write("exit.json", workflow);
  const failed = await host.json(["run", file, "--input", "-"], { input: '{"n": 4}', code: 1 });
  expect(failed).toMatchObject({ status: "failed", outputs: null, error: "b: The program exited with code 4." });
  expect((await host.rig(["get", failed.id])).stdout).toMatch(/b +shell_exec +failed +1/);
  const { steps } = await host.json(["get", failed.id, "--step", "b"]);
  expect(steps).toEqual({
    b: expect.objectContaining({ config: { command: "exit 4", debug: true }, input: { n: 4 } }),
  });
  expect((await host.json(["run", file, "--input", '{"n": 4}', "--detach"])).status).toBe("running");
  expect((await host.refusal(["get", "nothing"])).error).toBe("run_not_found");
  expect((await host.refusal(["run", file, "--priority", "banana"])).choices).toContain("urgent");
});

test("steps get their secrets, and none is in the database, a log or any command's output", async () => {
  using server = await mockServer(({ url, headers }) => ({
    status: url.includes("fail") ? 500 : 200,
    body: { url, headers },
  }));
  const withPassword = (password) => server.url.replace("//", `//me:${password}@`);
  const env = { API_TOKEN: 'hush-variable/"+', APP_DB: "postgres://me:hush-database@db/app" };
  const get = (name, url, more) => ({
    name,
    action: "http_get",
    config: { url, headers: { "X-A": "{{ secrets.SHOP }}" } },
    ...more,
  });
  const project = new Project(
    host,
    {
      steps: [
        shell(
          "print",
          "env; cat .env secrets.yaml; printf hush-vari >&2; sleep 0.05; echo 'able/\"+' >&2".replace(
            "hush-vari",
            "$(echo $API_TOKEN | cut -c-9)",
          ),
          { config: { debug: true } },
        ),
        get("echo", `${withPassword("hush-written")}/{{ env.API_TOKEN }}?k={{ env.DOT_KEY }}`),
        get("given", "{{ state.inputs.url }}"),
        get("fail", `${server.url}/fail/{{ env.DOT_KEY }}`, { on_failure: "fallback_to_human" }),
      ],
      outputs: { all: "{{ env.API_TOKEN }} {{ secrets.SHOP }} {{ state.inputs.url }}" },
    },
    { files: { ".env": "DOT_KEY=hush-dotenv", "secrets.yaml": "SHOP: hush-secrets-file" } },
  );
  const run = ["run", project.file, "--input", JSON.stringify({ url: `${withPassword("hush-input")}/given` })];
  const shown = [await host.rig([...run, "--dry-run"], { env }), await host.rig(run, { env })];
  const [{ id }] = await host.json(["list"]);
  for (const args of [
    ["inbox"],
    ["get", id, "--json"],
    ["resume", id, "--step", "fail", "--skip"],
    ["state", "get", id],
    ["events", "--json"],
  ]) {
    shown.push(await host.rig(args));
  }
  expect(shown.map(({ code }) => code)).toEqual([0, 1, 0, 0, 0, 0, 0]);
  project.write("secrets.yaml", "SHOP: *hush-alias");
  shown.push(await host.rig(run, { env }));

  const basic = (password) => `Basic ${btoa(`me:${password}`)}`;
  expect(server.to("/hush-variable/%22%2B?k=hush-dotenv")).toMatchObject([
    { headers: { "x-a": "hush-secrets-file", authorization: basic("hush-written") } },
  ]);
  expect(server.to("/given")[0].headers.authorization).toBe(basic("hush-input"));
  const { steps } = await host.json(["get", id]);
  expect(steps.print.output).toMatchObject({ stdout: expect.stringContaining("API_TOKEN=***"), stderr: "***\n" });
  expect(steps.print.output.stdout).not.toMatch(/OPENRIG_(AUTH_BEARER_TOKEN|DATABASE_URL)/);
  expect(steps.fail.config.url).toBe(`${server.url}/fail/{{ env.DOT_KEY }}`);

  const log = readFileSync(nodeLog(host.home), "utf8");
  expect(log).toContain(`"run":"${id}","step":"print","msg":"***"`);
  const stored = await databaseText(host);
  expect(stored).toContain("API_TOKEN=***");
  const leaks = new RegExp(`.{0,40}(hush-|${TOKEN}|${btoa("me:hush-i")}|${btoa("me:hush-w")}).{0,20}`, "g");
  expect(`${JSON.stringify(shown)}\n${log}\n${stored}`.match(leaks)).toBeNull();
});

test("a linked host may read runs, and start them only once it may manage", async () => {
  const peer = await Host.start();
  try {
    await peer.link(host);
    const there = ["--host", host.id];
    host.write(
      "remote.yaml",
      JSON.stringify({
        steps: [value("a", ["{{ env.MINE | default: 'unset' }}"])],
        outputs: { a: "{{ state.steps.a.output }}" },
      }),
    );
    expect((await peer.refusal(["run", "remote.yaml", ...there])).error).toBe("remote_denied");
    await host.json(["host", "allow", peer.id, "manage"]);
    const run = await peer.json(["run", "remote.yaml", ...there], { env: { MINE: "stays here" } });
    expect(run).toMatchObject({ status: "succeeded", outputs: { a: ["unset"] }, started_by: `human@host@${peer.id}` });
    expect((await peer.json(["list", ...there]))[0].id).toBe(run.id);
    expect(await peer.json(["list"])).toEqual([]);
  } finally {
    await peer.destroy();
  }
});
