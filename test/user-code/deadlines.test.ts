import { afterAll, beforeAll, expect, test } from "vitest";
import { Project, value } from "../runs/support.js";
import { startLoggingHost, upStubs } from "../support/seats.js";

const SENTENCE = "Please update the authentication documentation before the Thursday release meeting!";
const titled = (pattern) => ({ type: "object", properties: { title: { type: "string", pattern } } });
/** The lookahead keeps V8 from matching it in linear time. */
const ENDLESS = "^(?=.)(\\w+\\s?)*$";

let host;
beforeAll(async () => {
  host = await startLoggingHost();
  await upStubs(host, "shop", [
    { id: "words", runtime: "terminal", input_schema: titled("^(\\w+\\s?)*$") },
    { id: "endless", runtime: "terminal", input_schema: titled(ENDLESS) },
    { id: "plain", runtime: "terminal" },
  ]);
});
afterAll(() => host.destroy());

const create = (seat, title) => ["queue", "create", "--destination", seat, "--body", JSON.stringify({ title })];

test("a pattern that backtracks gives its true answer", async () => {
  expect(await host.refusal(create("dev-words@shop", SENTENCE))).toMatchObject({ error: "schema_mismatch" });
  expect(await host.json(create("dev-words@shop", SENTENCE.slice(0, -1)))).toMatchObject({ state: "pending" });
});

test("endless schemas, templates and paths each fail alone, and other work is done meanwhile", async () => {
  const ended = [];
  const noting = (name, promise) => promise.finally(() => ended.push(name));
  const loops =
    "{% for a in (1..9000) %}{% for b in (1..9000) %}{% for c in (1..9000) %}{% endfor %}{% endfor %}{% endfor %}";
  const project = new Project(host, {
    steps: [
      value("template", loops, { on_failure: "skip" }),
      {
        ...value("path"),
        config: { input: [`${"a".repeat(60)}!😀`], path: '$[?match(@, "(a+)+")]' },
        on_failure: "skip",
      },
      value("quick", "1"),
    ],
  });
  const { id } = await project.start();
  const refused = noting("endless", host.refusal(create("dev-endless@shop", SENTENCE)));
  const statuses = async () => Object.values((await host.json(["get", id])).steps).map(({ status }) => status);
  await expect.poll(async () => (await statuses())[2]).toBe("succeeded");
  await noting("other", host.json(create("dev-plain@shop", "next")));
  expect(await refused).toMatchObject({ error: "limit_exceeded", message: expect.stringContaining("schema check") });
  expect(ended).toEqual(["other", "endless"]);
  await expect.poll(statuses).toEqual(["skipped", "skipped", "succeeded"]);
  // The schema is known to be slow now, so this is checked on the other thread.
  expect(await host.json(create("dev-endless@shop", "short"))).toMatchObject({ state: "pending" });
});

test("a template that is only slow gives its value, in a step and in the outputs", async () => {
  const slow = "{% assign n = 0 %}{% for a in (1..30000) %}{% assign n = n | plus: 1 %}{% endfor %}{{ n }}";
  const project = new Project(host, {
    steps: [value("count", slow)],
    outputs: { n: `{{ state.steps.count.output }}=${slow}` },
  });
  expect(await host.json(["run", project.file])).toMatchObject({ status: "succeeded", outputs: { n: "30000=30000" } });
});
