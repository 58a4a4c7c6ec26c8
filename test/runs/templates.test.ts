import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { stringifyJson } from "../../src/base/json.js";
import { isSecretName, Masker, urlPasswords } from "../../src/base/masker.js";
import { notAncestors } from "../../src/features/runs/graph.js";
import { DataFile } from "../../src/platform/files/data-file.js";
import { retryAfterMs } from "../../src/platform/http/retry-after.js";
import { buildJson } from "../../src/platform/templates/json.js";
import { Renderer } from "../../src/platform/templates/render.js";
import { buildCommand } from "../../src/platform/templates/shell.js";
import { buildUrl } from "../../src/platform/templates/url.js";

// With no deadline, which test/user-code covers: under one, any call may throw `NotReady`.
const renderer = (state, config = {}) =>
  new Renderer({ state, env: { BASE: "http://api.test/v1/" }, secrets: {} }, config, true);
const pieces = (text, x) => renderer({ x }).pieces(text.replaceAll("§", "{{ state.x }}"));

const AWKWARD = [
  "$(touch marker)",
  "`touch marker`",
  "'",
  '"',
  "\\",
  "\n",
  " ",
  "*",
  "$HOME",
  ";",
  "EOF",
  "{{ env.BASE }}",
  "%",
  "&",
  "#",
  "?",
  "é😀",
];
const awkward = fc
  .array(fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ maxLength: 3 })), { maxLength: 6 })
  .map((parts) => parts.join(""));

describe("values", () => {
  test("a whole expression keeps its type, and in text an object is JSON", () => {
    fc.assert(
      fc.property(fc.jsonValue(), (x) => {
        expect(renderer({ x }).value({ a: ["{{ state.x }}", "{{ state.x }}\n"] })).toEqual({ a: [x, x] });
        expect(renderer({ x: [x] }).value("is {{ state.x }}")).toBe(`is ${JSON.stringify([x])}`);
      }),
    );
  });

  test("data is not rendered again, not even through the config or a capture", () => {
    const x = "{{ env.BASE }} {% if %}";
    const each = renderer({ x }, { a: "<{{ state.x }}>" });
    expect(each.value("{{ config.a }}")).toBe(`<${x}>`);
    expect(each.value("{% capture y %}{{ state.x }}{% endcapture %}{{ y }}")).toBe(x);
  });

  test("what is stored has state filled in, and variables as they were written", () => {
    const stored = renderer({ x: 7 }, { a: 1 }).forStorage([
      "{{ env.BASE }}/{{ state.x }}/{{ config.a }}",
      "{{ state.x }}",
    ]);
    expect(stored).toEqual(["{{ env.BASE }}/7/{{ config.a }}", 7]);
  });

  test("what is not set is an error unless it has a default, and no tag reads a file", () => {
    expect(() => renderer({}).value("{{ state.x }}")).toThrow("undefined variable: state.x");
    expect(() => renderer({ x: {} }).value("{{ state.x.constructor }}")).toThrow("undefined variable");
    expect(renderer({}).value("{{ state.x | default: 3 }}")).toBe(3);
    expect(() => renderer({}).value("{% include 'package.json' %}")).toThrow('tag "include" not found');
  });

  test("a condition is false for nothing, zero, an empty list and the word false", () => {
    const holds = (x) => renderer({ x }).holds("{{ state.x }}");
    expect([undefined, null, false, 0, "", "false", [], "false\n", "0\n", "\n", "False\n"].filter(holds)).toEqual([]);
    expect([true, 1, "yes", [0], {}].every(holds)).toBe(true);
  });
});

describe("in a shell", () => {
  const folder = mkdtempSync(join(tmpdir(), "rig-shell-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const PLACES = [
    ["printf %s §.", (x) => `${x}.`],
    ['printf %s "a §."', (x) => `a ${x}.`],
    ["printf %s 'a §.'", (x) => `a ${x}.`],
    [`printf %s "it's $(printf %s §.) $§"`, (x) => `it's ${x}. $${x}`],
    ["# it's a comment §\nprintf %s {{ state.x | raw }}", (x) => x],
    ["cat <<EOF\nit's §\nEOF\nprintf %s §", (x) => `it's ${x}\n${x}`],
    ['printf %s \\\'§ "`printf %s §.`"', (x) => `'${x}${x}.`],
    ["printf %s $((1 << 2)) §", (x) => `4${x}`],
  ];

  test.each(["/bin/sh", "/bin/bash"].filter(existsSync))(
    "%s gets the same bytes wherever the value stands",
    (program) => {
      const command = PLACES.map(([text]) => text).join("\nprintf '|'\n");
      fc.assert(
        fc.property(awkward, (x) => {
          const { script, variables } = buildCommand(pieces(command, x));
          const env = { PATH: process.env.PATH, ...Object.fromEntries(variables) };
          const printed = execFileSync(program, ["-c", script], {
            cwd: folder,
            env,
            encoding: "utf8",
            stdio: ["ignore"],
          });
          expect(printed).toBe(PLACES.map(([, expected]) => expected(x)).join("|"));
        }),
        { numRuns: 40 },
      );
      expect(readdirSync(folder)).toEqual([]);
    },
  );

  test.each([
    ["[[ § -gt 3 ]] && echo yes", "yes"],
    ['if [[ 9 -ge "§" && § == 5* ]]; then echo yes; fi', "yes"],
    ["(( § > 3 )) && echo yes", "yes"],
    ['let "n = § + 1"; echo $n', "6"],
    ["n=§; echo $((n + 1))", "6"],
    ["declare -i n; n=§; echo $n", "5"],
  ])("%s takes a number, and no command in a subscript", (text, printed) => {
    expect(() => buildCommand(pieces(text, "a[$(touch marker)]"))).toThrow("arithmetic");
    const { script, variables } = buildCommand(pieces(text, "5\n"));
    const env = { PATH: process.env.PATH, ...Object.fromEntries(variables) };
    expect(execFileSync("bash", ["-c", script], { env, encoding: "utf8", stdio: ["ignore"] }).trim()).toBe(printed);
  });

  test.each(["[[ § == a ]]", "let n=1; echo §", "echo let §", "((echo a) | cat); echo §", "[[ 1 -gt 0 ]] && echo §"])(
    "%s takes text",
    (text) => expect([...buildCommand(pieces(text, "a b")).variables.values()]).toEqual(["a b"]),
  );

  test("a value is refused where it cannot stay text", () => {
    expect(() => buildCommand(pieces("echo $(( (§) + 1 ))", "a[$(touch marker)]"))).toThrow("not a whole number");
    expect(() => buildCommand(pieces("cat <<'EOF'\n§\nEOF", "a"))).toThrow("quoted end");
    expect(() => buildCommand(pieces("echo §", "a\0"))).toThrow("NUL");
  });
});

describe("in a URL", () => {
  test("a value stays in its part", () => {
    fc.assert(
      fc.property(awkward, (x) => {
        fc.pre(!/\/\.\.?\//.test(`a${x}b`));
        const url = buildUrl(pieces("{{ env.BASE }}/a§b?q=§&r={{ state.x | url_encode }}", x));
        expect([url.host, url.hash, decodeURIComponent(url.pathname)]).toEqual(["api.test", "", `/v1/a${x}b`]);
        expect([...url.searchParams]).toEqual([
          ["q", x],
          ["r", x],
        ]);
      }),
    );
  });

  test.each([
    ["§", "http://a.test/b?c=d", "http://a.test/b?c=d"],
    ["http://a.test/§", "acme/shop x", "http://a.test/acme/shop%20x"],
    ["http://a.test§", "/b?c", "http://a.test/b%3Fc"],
    ["http://§/b", "a.test:81", "http://a.test:81/b"],
    ["http://me:§@a.test/", "p@ss/word", "http://me:p%40ss%2Fword@a.test/"],
    ["http://a.test/b/§", "%2e%2e", "http://a.test/b/%252e%252e"],
  ])("%s with %s", (text, x, href) => expect(buildUrl(pieces(text, x)).href).toBe(href));

  test.each([
    ["http://a.test/b/§", "../c", '".."'],
    ["http://a.test/b/§§/c", ".", '".."'],
    ["http://a.test§", "/b/..", '".."'],
    ["http://a.test§", ".b.test", "change the host"],
    ["http://a.test§", "@b.test", "change the host"],
    ["http://§.a.test", "b.test/", "change the host"],
    ["§", "file:///notes", "not a URL"],
  ])("%s refuses %s", (text, x, why) => expect(() => buildUrl(pieces(text, x))).toThrow(why));
});

test("in JSON text a value is part of one string, or one value", () => {
  fc.assert(
    fc.property(fc.oneof(awkward, fc.jsonValue()), (x) => {
      const body = JSON.parse(buildJson(pieces('{"a": "\\"§", "b": {"c": § }, "d": {{ state.x | json }} }', x)));
      const text = typeof x === "string" ? x : x === null ? "" : JSON.stringify(x);
      expect(JSON.stringify(body)).toBe(JSON.stringify({ a: `"${text}`, b: { c: x }, d: x }));
    }),
  );
});

test("a secret is masked as text, as JSON, in a URL, in a key and as a number", () => {
  fc.assert(
    fc.property(awkward, (tail) => {
      const secret = `s3cr3t-${tail}-end`;
      const masked = new Masker([secret, "12345678", "short"]).value({
        [secret]: [`a ${secret} b`, JSON.stringify(secret), encodeURIComponent(secret), 12345678, "short"],
      });
      expect(masked).toEqual({ "***": ["a *** b", '"***"', "***", "***", "short"] });
    }),
  );
  expect(["API_KEY", "apikey", "GH_TOKEN_2", "SLACK_WEBHOOK_URL", "PGPASSWORD"].every(isSecretName)).toBe(true);
  expect(["KEYBOARD", "TOKENIZERS_PARALLELISM", "PATH"].some(isSecretName)).toBe(false);
  expect(urlPasswords("postgres://me:p%40ss@db/x http://me:{{ env.X }}@a http://a:80/b@c")).toEqual(["p%40ss", "p@ss"]);
});

test("a secret address is masked without its query too", () => {
  const masker = new Masker(["https://hooks.test/api/7/made-up?wait=true", "https://api.test/?key=made-up"]);
  expect(masker.text("POST https://hooks.test/api/7/made-up, https://api.test/")).toBe("POST ***, https://api.test/");
});

test("a whole number in a file keeps its digits", () => {
  const { data } = new DataFile("a.yaml", {}, { source: { text: "[1234567890123456789, 12, 1e20]" } });
  expect(stringifyJson(data)).toBe("[1234567890123456789,12,1e20]");
});

test("ancestry agrees with a plain search", () => {
  fc.assert(
    fc.property(
      fc.array(fc.array(fc.nat(), { maxLength: 2 }), { minLength: 1, maxLength: 80, size: "max" }),
      (picks) => {
        const graph = picks.map((list, n) => ({
          spec: { name: `${n}` },
          dependsOn: n ? list.map((pick) => `${pick % n}`) : [],
        }));
        const ancestors = [];
        for (const { dependsOn } of graph)
          ancestors.push(new Set(dependsOn.flatMap((name) => [name, ...ancestors[name]])));
        const pairs = graph.flatMap((_, target) => graph.map((_, from) => ({ from: `${from}`, target: `${target}` })));
        expect(notAncestors(graph, pairs).map(JSON.stringify)).toEqual(
          pairs.filter(({ from, target }) => !ancestors[from].has(target)).map(JSON.stringify),
        );
      },
    ),
    { numRuns: 20 },
  );
});

test("rate-limit headers give the wait only when the limit is spent", () => {
  const wait = (status, headers) => retryAfterMs({ status, headers }, systemClock);
  const inAnHour = new Date(Date.now() + 3_600_000);
  expect(wait(503, { "retry-after": "2" })).toBe(2000);
  expect(wait(503, { "retry-after": inAnHour.toUTCString() })).toBeCloseTo(3_600_000, -5);
  expect(
    wait(403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${Math.floor(inAnHour / 1000)}` }),
  ).toBeCloseTo(3_600_000, -5);
  expect(wait(500, { "x-ratelimit-remaining": "9", "x-ratelimit-reset": "60" })).toBeUndefined();
  expect(wait(429, { "x-ratelimit-reset-tokens": "6m0.5s", "x-ratelimit-reset-requests": "20ms" })).toBe(360_500);
  expect(wait(429, { "retry-after": "soon" })).toBeUndefined();
});
