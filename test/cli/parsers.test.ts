import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { milliseconds } from "../../src/api/client/duration.js";
import { attempt, RigError } from "../../src/api/errors.js";
import { shellWords } from "../../src/base/shell.js";
import { splitCommand } from "../../src/clients/cli/command-line.js";
import { parseItemLine } from "../../src/clients/cli/queue/item-file.js";
import { normalizeUrl } from "../../src/features/hosts/dial.js";
import { parseTime } from "../../src/features/queue/new-item.js";

const anyText = fc.string({ unit: "binary" });
const madeOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(""));

test("the shell reads back the words that we quote", () => {
  const word = fc.oneof(
    madeOf(..."'\"\\$`~*?[]{}#!;&|<>() \n\t=%a-"),
    anyText.filter((text) => !text.includes("\0")),
  );
  const words = fc.sample(word, 1000);
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${shellWords(words)}`], { encoding: "utf8" });
  expect(printed.split("\0").slice(0, -1)).toEqual(words);
});

test("a line of items keeps its text however it was saved, and any other line is refused as such", () => {
  fc.assert(
    fc.property(anyText, fc.constantFrom("", "\uFEFF", " "), fc.constantFrom("", "\r"), (body, start, end) => {
      const item = { destination: "a@b", body };
      expect(parseItemLine(Buffer.from(start + JSON.stringify(item) + end), {})).toMatchObject(item);
    }),
  );
  const keyed = fc.dictionary(fc.constantFrom("destination", "body", "tags", "id", "__proto__"), fc.jsonValue());
  fc.assert(
    fc.property(fc.oneof(fc.uint8Array(), fc.json(), keyed.map(JSON.stringify)), (line) => {
      const item = attempt(() => parseItemLine(Buffer.from(line), {}));
      if (item instanceof RigError) expect(item.code).toBe("invalid_file");
      else if (item) expect([typeof item.destination, typeof item.body]).toEqual(["string", "string"]);
    }),
  );
});

test("a time reads back, and a time, a duration or an address is either usable or refused", () => {
  const dates = fc.date({ min: new Date("0001-01-01Z"), max: new Date("9999-12-31Z"), noInvalidDate: true });
  fc.assert(fc.property(dates, (date) => parseTime("time", date.toISOString()) === date.getTime()));
  const pieces = [
    "2027",
    "-02",
    "-30",
    "-13",
    "T",
    "25:00",
    "10:00",
    "Z",
    "+01:00",
    "9",
    "0",
    "d",
    "http://",
    "[::1]",
    ":",
    "a",
    "@",
  ];
  fc.assert(
    fc.property(fc.oneof(anyText, madeOf(...pieces)), (text) => {
      for (const ms of [attempt(() => parseTime("time", text)), attempt(() => milliseconds(text, "ttl"))])
        expect(ms instanceof RigError || Number.isSafeInteger(ms)).toBe(true);
      const url = attempt(() => normalizeUrl(text));
      if (!(url instanceof RigError)) expect(normalizeUrl(url)).toBe(url);
    }),
    { numRuns: 2000 },
  );
});

test("finding the command loses no word, and takes no flag's value for a command", () => {
  const command = (name, ...commands) => ({ name: () => name, aliases: () => [], commands });
  const program = command("rig", command("queue", command("list")), command("send"));
  fc.assert(
    fc.property(fc.array(fc.constantFrom("queue", "list", "send", "--json", "--host", "--", "x")), (args) => {
      const { path, rest } = splitCommand(program, args);
      expect([...path, ...rest].sort()).toEqual(args.toSorted());
    }),
  );
  expect(splitCommand(program, ["--host", "send", "queue", "--json", "list", "x"])).toEqual({
    path: ["queue", "list"],
    rest: ["--host", "send", "--json", "x"],
  });
});
