// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are lines of a .env
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { parseDotenv } from "../../src/features/runs/dotenv.js";
import { readValueFiles } from "../../src/features/runs/value-files.js";

const parse = (text) => parseDotenv(".env", text, { SHELLS: "outer", EMPTY: "" });

test.each([
  ["A=https://${SHOP}/$SHOP", "https://shop.test/shop.test"],
  ["SHELLS=inner\nA=$SHELLS", "outer"],
  ["A=${NONE:-${SHOP}/x} ${EMPTY:-d} ${EMPTY-d}|${SHOP:+set}${NONE:+set}${SHOP:-$NONE}", "shop.test/x d |setshop.test"],
  ["  export A = one two # comment", "one two"],
  ["A=a#b", "a#b"],
  ["A= # comment", ""],
  ["A: yaml", "yaml"],
  ["A='$SHOP \\n # kept' # comment", "$SHOP \\n # kept"],
  ['A="one\ntwo\\n\\"$SHOP\\" \\$SHOP"', 'one\ntwo\n"shop.test" $SHOP'],
  ["A=pa$$word$1$", "pa$$word$1$"],
  ['A={"a":{"b":1}}', '{"a":{"b":1}}'],
  ["A=C:\\new\\table", "C:\\new\\table"],
])("%j", (line, value) => {
  expect(parse(`# first\n\nSHOP=shop.test\n${line}\nLAST=1`)).toMatchObject({
    variables: { A: value, LAST: "1" },
    problems: [],
  });
});

test.each([
  ["A=hush$word", "warning", "kept as written"],
  ["A=${NONE}hush", "warning", "names NONE"],
  ["A=$(hush)", "warning", "not run"],
  ["hush hush", "warning", "sets no variable"],
  ['A="hush', "error", "no closing quote"],
  ['A="hush"hush', "error", "after its closing quote"],
  ["A=${NONE:?hush}", "error", "needs NONE"],
  ["A=${NONE:-hush", "error", "no }"],
])("%j is reported at its line, and not quoted", (line, severity, cause) => {
  const { problems } = parse(`FIRST=1\n${line}\n`);
  expect(problems).toMatchObject([{ severity, line: 2, message: expect.stringContaining(cause) }]);
  expect(JSON.stringify(problems)).not.toContain("hush");
});

test("any text survives double quotes, and values that double on each line are refused", () => {
  const survives = (text) => parse(`A="${text.replace(/["\\$]/g, "\\$&")}"`).variables.A === text;
  fc.assert(fc.property(fc.string({ unit: fc.constantFrom(..."an\\\"'$#{}( \né") }), survives), { seed: 1 });
  expect(parse(`A=x\n${"A=$A$A\n".repeat(100)}`).problems).toMatchObject([{ severity: "error" }]);
});

const root = mkdtempSync(join(tmpdir(), "rig-values-"));
afterAll(() => rmSync(root, { recursive: true }));

test.each([
  [".env", "dotenv", 'A="one\r\ntwo"\r\n'],
  ["secrets.yaml", "secrets", "A: |-\r\n  one\r\n  two\r\n"],
])("%s is read however it is kept, or the cause is named", async (name, key, text) => {
  const read = async (make, more = []) => {
    const folder = mkdtempSync(join(root, "p"));
    make(join(folder, name));
    const files = await readValueFiles([folder, ...more], {});
    return [files[key].A, ...files.problems.map(({ severity, message }) => `${severity}: ${message}`)].join("|");
  };
  writeFileSync(join(root, name), text);
  expect(await read((path) => writeFileSync(path, `\ufeff${text}`))).toBe("one\ntwo");
  expect(await read((path) => symlinkSync(join(root, name), path))).toBe("one\ntwo");
  expect(await read((path) => execFileSync("mkfifo", [path]) && writeFile(path, text))).toBe("one\ntwo");
  expect(await read((path) => writeFileSync(path, `\ufeff${text}`, "utf16le"))).toMatch(/^\|error: .*not UTF-8/);
  expect(await read((path) => symlinkSync("gone", path))).toMatch(/^\|error: This is a link/);
  expect(await read(mkdirSync, [root])).toMatch(/^one\ntwo\|warning: This is a folder/);
  expect(await read((path) => writeFileSync(path, text), [root])).toMatch(/^one\ntwo\|warning: This file is not read/);
});
