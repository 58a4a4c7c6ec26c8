import fc from "fast-check";
import { expect, test } from "vitest";
import { doublesFor } from "../../src/base/as-doubles.js";
import { parseJson, parseNumber, stringifyJson } from "../../src/base/json.js";
import { untilReady } from "../../src/base/not-ready.js";
import { mismatches } from "../../src/platform/files/user-schema.js";
import { queryPath } from "../../src/platform/templates/json-path.js";
import { Renderer } from "../../src/platform/templates/render.js";

// A double rounds both to the same value.
const [A, B] = ["1234567890123456789", "1234567890123456790"];
const posts = () => parseJson(`[{"id":${B},"by":"bo"},{"id":${A},"by":"al"}]`);

test.each([
  ["{{ state.posts[1].id }}", A],
  ["id={{ state.posts[1].id }}", `"id=${A}"`],
  ["{{ state.posts[1] | json }}", JSON.stringify(`{"id":${A},"by":"al"}`)],
  ["{{ state.posts[1].id | plus: 1 }}", B],
  ["{{ state.posts[0].id | minus: state.posts[1].id }}", "1"],
  ["{{ 9007199254740991 | plus: 2 }}", "9007199254740993"],
  ["{{ state.posts[1].id | times: -1 | abs | round | floor | ceil }}", A],
  ["{{ state.posts[0].id | divided_by: 10 }}", "123456789012345679"],
  ["{{ state.posts[1].id | divided_by: -10, true }}", "-123456789012345679"],
  ["{{ 7 | divided_by: 2 }}", "3.5"],
  ['{{ state.posts | sum: "id" }}', "2469135780246913579"],
  ['{{ "1.5,2" | split: "," | sum }}', "3.5"],
  ["{{ 1.5 | plus: 2 | round }}", "4"],
  [`{{ state.posts[1].id == ${A} }}`, "true"],
  [`{{ state.posts[0].id == ${A} }}`, "false"],
  ["{{ state.posts[0].id > state.posts[1].id }}", "true"],
  [`{{ state.posts | where: "id", ${A} | map: "by" }}`, '["al"]'],
  ['{{ state.posts | sort: "id" | map: "id" }}', `[${A},${B}]`],
])("the template %s gives %s", async (template, json) => {
  const renderer = new Renderer({ state: { posts: posts() }, env: {}, secrets: {} }, {});
  expect(stringifyJson(await untilReady(() => renderer.value(template)))).toBe(json);
});

test.each([
  ["$[1].id", `[${A}]`],
  [`$[?@.id == ${A}].by`, '["al"]'],
  [`$[?@.id > ${A}].by`, '["bo"]'],
  ["$[0]..*", `[${B},"bo"]`],
])("the path %s finds %s", async (path, json) => {
  expect(stringifyJson((await untilReady(() => queryPath(path, posts()))).found)).toBe(json);
});

test("a schema takes a long number for a number, and tells neighbours apart", async () => {
  const check = (schema, json) => untilReady(() => mismatches(parseJson(schema), parseJson(json), "x"));
  expect(await check('{"items":{"type":"integer"},"uniqueItems":true}', `[${A},${B}]`)).toEqual([]);
  expect(await check('{"type":"object"}', A)).toEqual(["x must be object"]);
  expect(await check(`{"const":${A}}`, B)).toHaveLength(1);
});

test("the doubles that stand for long numbers are in the same order", () => {
  const near = fc.bigInt({ min: -3000n, max: 3000n });
  fc.assert(
    fc.property(fc.constantFrom(BigInt(A), -BigInt(A)), fc.array(near), (base, offsets) => {
      const numbers = offsets.map((offset) => parseNumber(String(base + offset)));
      const doubles = doublesFor(numbers)(numbers);
      const order = (list) => list.flatMap((a) => list.map((b) => a < b));
      expect(order(doubles)).toEqual(order(offsets));
    }),
  );
});
