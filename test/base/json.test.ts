import fc from "fast-check";
import { expect, test } from "vitest";
import { parseUserJson } from "../../src/api/data.js";
import { isObject, LongNumber, nestsDeeperThan, parseJson, stringifyJson } from "../../src/base/json.js";

test("ordinary JSON reads and prints as it does natively", () => {
  fc.assert(
    fc.property(fc.json(), (json) => {
      expect(stringifyJson(parseJson(json))).toBe(JSON.stringify(JSON.parse(json)));
    }),
  );
});

test("a whole number of any length keeps its digits, and the same digits in a string stay a string", () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(10n ** 20n), max: 10n ** 20n }), fc.string(), (number, text) => {
      const json = `{"text":${JSON.stringify(`${text}"${number}`)},"ids":[${number}]}`;
      expect(stringifyJson(parseJson(json))).toBe(json);
    }),
  );
});

test.each(["1234567890123456789", "0.12345678901234567890123", "1e400", "-1.5E-999"])(
  "%s is kept as written",
  (json) => {
    const value = parseJson(json);
    expect(value).toEqual(new LongNumber(json));
    expect([stringifyJson([value]), JSON.stringify(value), isObject(value)]).toEqual([`[${json}]`, `"${json}"`, false]);
  },
);

test("keys that other parsers give a meaning are plain data", () => {
  const json = '{"__proto__":{"id":1234567890123456789},"isLosslessNumber":true}';
  expect(stringifyJson(parseJson(json))).toBe(json);
});

test("nesting is counted outside strings only", () => {
  expect(nestsDeeperThan('[{"a":"[[[\\"[[["},[],[]]', 2)).toBe(false);
  expect(nestsDeeperThan('["\\n",[[]]]', 2)).toBe(true);
  expect(() => parseUserJson("result", "[".repeat(20_000))).toThrow("nested over the limit of 256");
});
