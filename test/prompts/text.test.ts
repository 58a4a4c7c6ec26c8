import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isPreapproved, plainCommands } from "../../src/features/seats/runtimes/asking/preapproved.js";
import { presentable } from "../../src/features/seats/runtimes/asking/presentable.js";

const ALLOWED = ["npm test", "git commit"];
const shown = (detail, env = {}) => presentable({ summary: "", detail, choices: [] }, env).detail;

test.each(["npm test", "npm  test -- --watch", `git commit -m "a; b" && npm test`, "npm 'test'\n"])(
  "%j is pre-approved",
  (script) => expect(isPreapproved(script, ALLOWED)).toBe(true),
);

test.each([
  ...["; ls", " && ls", " || ls", " | sh", "\nls", " & ls", " > file", " $(ls)", " `ls`", ' "$(ls)"', " <(ls)"].map(
    (rest) => `npm test${rest}`,
  ),
  ...["", "npm", "npm testing", "PATH=. npm test", "'npm test'", "npm test \\'; ls; \\'", "npm test #'\nls\n'"],
])("%j still asks", (script) => expect(isPreapproved(script, ALLOWED)).toBe(false));

test("the words that are checked are those that a shell would pass", () => {
  const unit = fc.constantFrom(..."ab '\"\\$#*~=!{,}\t");
  const plain = fc.string({ unit, maxLength: 8 }).filter((text) => plainCommands(`x ${text}`));
  const texts = fc.sample(plain, 300);
  const script = texts.map((text) => `printf '[%s]' x ${text}; echo`).join("\n");
  const words = texts.map((text) => plainCommands(`x ${text}`)[0].map((word) => `[${word}]`));
  expect(execFileSync("bash", { input: script, encoding: "utf8" })).toBe(
    `${words.map((w) => w.join("")).join("\n")}\n`,
  );
});

test.each([
  ["API_KEY=sk-abc12345 make", "API_KEY=*** make"],
  ["login --password s3cretvalue", "login --password ***"],
  [`curl -H "Authorization: Bearer abc123def456"`, `curl -H "Authorization: Bearer ***"`],
  ["psql postgres://me:pa55word99@db/x", "psql postgres://me:***@db/x"],
  ["TOKEN=abc12345;reboot", "TOKEN=***;reboot"],
  ["TOKEN=$(reboot1234)", "TOKEN=$(reboot1234)"],
  ["key: something", "key: something"],
  ["ls\x1b[2K\rpwd", "ls␛[2K␍pwd"],
])("%j is shown as %j", (text, expected) => expect(shown(text)).toBe(expected));

test("a prompt that is too long to show whole says so", () => {
  expect(shown("token=".repeat(200_000))).toMatch(/too long to show whole/);
});
