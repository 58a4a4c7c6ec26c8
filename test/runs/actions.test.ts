import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { parseJson } from "../../src/base/json.js";
import { readEvents } from "../support/calls.js";
import { Host } from "../support/host.js";
import { mockServer, Project, shell, value } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const NASTY = 'it\'s "quoted"\n`touch marker` $(touch marker) \\ {{ env.HOME }} é😀\n\n';
const ECHO = "process.stdin.pipe(process.stdout)";

/** Runs the steps side by side, each with `on_failure: skip`, and gives them by name. */
async function outcomes(steps, options, input) {
  const listed = Object.entries(steps).map(([name, step]) => ({ name, on_failure: "skip", ...step }));
  return (await new Project(host, { steps: listed }, options).run(input)).steps;
}

async function retryWaits(project) {
  const waits = [];
  const events = readEvents(project.client, { after: 0, subject: project.id, kinds: ["step.retrying"] });
  for await (const { data } of events) waits.push(data.retry_in_ms);
  return waits;
}

test("an output with quotes, newlines and substitutions reaches each kind of step as the same bytes", async () => {
  using server = await mockServer(() => ({}));
  const x = "{{ state.steps.first.output.stdout }}";
  const after = { depends_on: ["first"] };
  const project = new Project(
    host,
    {
      steps: [
        shell("first", "cat nasty.txt"),
        shell("bare", `printf %s ${x}`, after),
        shell("variable", 'printf %s "$X"', { ...after, config: { env: { X: x } } }),
        { name: "script", action: "external", config: { script: "echo.cjs", mine: x }, ...after },
        { name: "map", action: "http_post", config: { url: `${server.url}/map`, body: { x } }, ...after },
        {
          name: "text",
          action: "http_post",
          config: { url: `${server.url}/text?q=${x}`, body: `{"x": "${x}"}` },
          ...after,
        },
        {
          name: "header",
          action: "http_get",
          config: { url: `${server.url}/header`, headers: { "X-A": x } },
          on_failure: "skip",
          ...after,
        },
      ],
    },
    { files: { "nasty.txt": NASTY, "echo.cjs": ECHO } },
  );
  const { steps } = await project.run();
  const { config, state } = steps.script.output;
  expect([steps.bare.output.stdout, steps.variable.output.stdout, config.mine]).toEqual([NASTY, NASTY, NASTY]);
  expect(state.steps).toEqual({ first: { status: "succeeded", output: { stdout: NASTY, stderr: "", exit_code: 0 } } });
  for (const { body, headers } of [...server.to("/map"), ...server.to("/text")]) {
    expect([JSON.parse(body), headers["content-type"]]).toEqual([{ x: NASTY }, "application/json"]);
  }
  expect(server.requests.length).toBe(2);
  expect(new URL(server.to("/text")[0].url, server.url).searchParams.get("q")).toBe(NASTY);
  expect(steps.header.error).toContain("line break");
  expect(project.has("marker")).toBe(false);
});

describe("programs", () => {
  test("one that prints far more than a pipe holds, or never reads its input, does not hang", async () => {
    const files = {
      "deaf.sh": "echo 1",
      "loud.cjs": "console.error('noise\\n'.repeat(500000)); console.log(JSON.stringify('y'.repeat(1e6)))",
    };
    const steps = await outcomes(
      {
        deaf: { action: "external", config: { script: "deaf.sh" } },
        loud: { action: "external", config: { script: "loud.cjs" } },
        both: shell("both", "yes | head -c 1000000; yes | head -c 1000000 >&2; cat"),
      },
      { files },
      { large: "x".repeat(2_000_000) },
    );
    expect([steps.deaf.output, steps.loud.output.length]).toEqual([1, 1e6]);
    expect([steps.both.output.stdout.length, steps.both.output.stderr.length]).toEqual([1e6, 1e6]);
  });

  test("/dev/stdin and /dev/stderr can be opened, a background job does not hold the step, and ids keep their digits", async () => {
    const steps = await outcomes(
      {
        reads: { action: "external", config: { script: "reads.sh" } },
        writes: shell("writes", "echo a > /dev/stderr; echo b > /dev/stdout"),
        leaves: shell("leaves", "sleep 300 & echo $!"),
        id: { action: "external", config: { script: "id.sh" } },
      },
      {
        files: {
          "reads.sh": "cat /dev/stdin",
          "id.sh": `echo '[1234567890123456789, "9999999999999999", 0.12345678901234567]'`,
        },
      },
    );
    process.kill(Number(steps.leaves.output.stdout));
    expect(steps.reads.output.config).toEqual({ script: "reads.sh" });
    expect(steps.writes.output).toEqual({ stdout: "b\n", stderr: "a\n", exit_code: 0 });
    expect(steps.id.output).toEqual(parseJson('[1234567890123456789, "9999999999999999", 0.12345678901234567]'));
  });

  test("scripts run as people save them, with their arguments as written", async () => {
    const workflow = `steps:
  - { name: crlf, action: external, config: { script: ./crlf, args: [--days, 30, 1.10, no] } }
  - { name: chatty, action: external, config: { script: chatty.sh }, on_failure: skip }
  - { name: folder, action: shell_exec, config: { command: 'echo $PORT; ls', cwd: sub, env: { PORT: 8080 } } }
  - { name: nowhere, action: shell_exec, config: { command: ls, cwd: gone }, on_failure: skip }`;
    const crlf = "#!/usr/bin/env node\r\nconsole.log(JSON.stringify(process.argv.slice(2)))\r\n";
    const { steps } = await new Project(host, workflow, {
      files: { crlf, "chatty.sh": "echo working; echo 1", "sub/here": "" },
    }).run();
    expect(steps.crlf.output).toEqual(["--days", "30", "1.10", "no"]);
    expect(steps.chatty.error).toContain("did not print one JSON value. It printed: working");
    expect(steps.folder.output.stdout).toBe("8080\nhere\n");
    expect(steps.nowhere.error).toContain("there is no folder");
  });
});

describe("HTTP", () => {
  test("answers, refusals, redirects and limits", async () => {
    using elsewhere = await mockServer(() => ({ body: "moved" }));
    const replies = {
      "/json": { body: { a: [1] } },
      "/text": { body: "42" },
      "/missing": { status: 404, body: "no such page" },
      "/away": { status: 302, headers: { location: elsewhere.url } },
      "/moved": { status: 301, headers: { location: "/json" } },
      "/huge": { body: "x".repeat(LIMITS.outputBytes + 1) },
      "/form": {},
      "/lines": {},
    };
    using server = await mockServer(({ url }) => replies[url]);
    const get = (path, more) => ({ action: "http_get", config: { url: server.url + path, ...more } });
    const ndjson = { "Content-Type": "application/x-ndjson" };
    const form = { "Content-Type": "application/x-www-form-urlencoded" };
    const steps = await outcomes(
      {
        json: get("/json", { headers: { "X-Name": "é😀" } }),
        text: get("/text"),
        missing: get("/missing"),
        away: get("/away", { headers: { "X-Api-Key": "mine" } }),
        moved: { ...get("/moved"), action: "http_post" },
        huge: get("/huge"),
        silent: get("/silent", { timeout: 0.2 }),
        lines: {
          ...get("/lines", { headers: ndjson, body: '{"a": "{{ state.y }}"}\n{"b": 1}\n' }),
          action: "http_post",
        },
        form: { ...get("/form", { headers: form, body: "a={{ state.x }}" }), action: "http_post" },
      },
      {},
      { x: "1&admin=yes", y: '"}\n{"admin": "yes' },
    );
    expect([steps.json.output, steps.text.output, steps.away.output]).toEqual([{ a: [1] }, "42", "moved"]);
    expect(Buffer.from(server.to("/json")[0].headers["x-name"], "latin1").toString()).toBe("é😀");
    expect(steps.missing.error).toBe(`GET ${server.url}/missing answered 404: no such page`);
    expect(elsewhere.requests[0].headers).not.toHaveProperty("x-api-key");
    expect(steps.moved.error).toContain("answered 301: /json");
    expect([steps.huge.error_code, steps.silent.error_code]).toEqual(["limit_exceeded", "timeout"]);
    const records = server.to("/lines")[0].body.trim().split("\n").map(JSON.parse);
    expect(records).toEqual([{ a: '"}\n{"admin": "yes' }, { b: 1 }]);
    expect(server.to("/form")[0].body).toBe("a=1%26admin%3Dyes");
  });

  test("a retry waits as long as the server asks, and repeats the key", async () => {
    using server = await mockServer((_, nth) =>
      nth < 3 ? { status: 429, headers: { "retry-after": `0.0${nth * 3}` } } : {},
    );
    const project = new Project(host, {
      steps: [{ name: "a", action: "http_post", config: { url: server.url }, on_failure: "retry" }],
    });
    expect((await project.run()).status).toBe("succeeded");
    expect(await retryWaits(project)).toEqual([30, 60]);
    expect(server.requests.map(({ headers }) => headers["idempotency-key"])).toEqual(
      Array(3).fill(`${project.id}.a.1`),
    );
  });
});

test("json_parse and truncate_text", async () => {
  const input = { items: [{ n: 1 }], "it's": 2 };
  const parse = (path) => ({ action: "json_parse", config: { path, input } });
  const cut = (config) => ({ action: "truncate_text", config });
  const steps = await outcomes(
    {
      one: parse("$.items[0].n"),
      many: parse("$.items[*].n"),
      bare: parse("items[{{ state.zero }}]"),
      named: parse("$.{{ state.key }}"),
      quoted: parse("$['{{ state.key }}']"),
      printed: shell("printed", `echo '\uFEFF{"a": 3}'`),
      parsed: { action: "json_parse", config: { path: "$.a" }, depends_on: ["printed"] },
      words: cut({ input: "one  two\nthree four", max_words: 3 }),
      whole: cut({ input: "one two \n", max_words: 2 }),
      characters: cut({ input: "a😀bc", max_chars: "{{ state.key.size | minus: 2 }}" }),
      flags: cut({ input: "🇫🇷🇩🇪", max_chars: 3 }),
      absent: parse("$.nothing"),
      typed: { ...value("typed", { n: "1" }), input_schema: { n: "integer" } },
    },
    {},
    { zero: 0, key: "it's" },
  );
  expect(
    Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, step.error ?? step.output])),
  ).toMatchObject({
    flags: "🇫🇷",
    one: 1,
    many: [1],
    bare: { n: 1 },
    named: 2,
    quoted: 2,
    parsed: 3,
    words: "one  two\nthree",
    whole: "one two \n",
    characters: "a😀",
    absent: "The input has nothing at $.nothing.",
    typed: "The input does not fit its schema: input.n must be integer.",
  });
});

test("the pull-request audit runs against its mocks", async () => {
  const folder = host.copyFixture("pr-audit");
  const mocks = spawn(process.execPath, [join(folder, "mocks.mjs")]);
  onTestFinished(() => mocks.kill());
  let printed = "";
  await once(
    mocks.stdout.setEncoding("utf8").on("data", (text) => {
      printed += text;
    }),
    "data",
  );
  const env = Object.fromEntries([...printed.matchAll(/(\w+)=(\S*)/g)].map(([, name, text]) => [name, text]));
  const audit = (number) =>
    host.json(["run", "--workflow", "pr-audit/audit.yaml", "--input", JSON.stringify({ repo: "acme/shop", number })], {
      env,
    });

  expect((await audit(8)).outputs).toMatchObject({ risk: "low", findings: [] });
  expect((await audit(7)).outputs).toEqual({
    title: "Change the order list",
    risk: "high",
    findings: [
      { file: "src/orders.js", line: 12, rule: "hard-coded credential" },
      { file: "src/orders.js", line: 13, rule: "code built from text" },
    ],
  });
  await expect.poll(() => printed.match(/^chat.*/gm)).toEqual(["chat: acme/shop#7, high risk: 2 findings to look at."]);
});
