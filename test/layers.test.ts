import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../src/base/programs.js";

/** A part imports only from the rows below its own. */
const FEATURES = [
  ["views", "notifications", "digest", "events", "tasks", "outbox", "mcp"],
  ["moves"],
  ["merges", "schedules", "triggers"],
  ["pipelines", "usage", "jobs"],
  ["runs"],
  ["workers", "supervision"],
  ["queue", "state", "spanning"],
  ["messages", "chat", "transcripts", "terminals", "adoption"],
  ["agents", "attachments", "commits"],
  ["seats"],
  ["layouts"],
  ["hosts"],
  ["alerts", "logs"],
];
const CLIENTS = [["cli"], ["mcp", "ui"], ["library"], ["worker"], ["core"]];
const under = (folder, rows) => rows.map((row) => row.map((name) => `${folder}/${name}`));
const SHARED = [["platform"], ["api"], ["base"]];
const SIDES = [
  [["node"], ...under("features", FEATURES), ...SHARED],
  [...under("clients", CLIENTS), ...SHARED],
];

const root = packagePath("src");
const sources = readdirSync(root, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const partOf = (file) => file.split(sep, /^(features|clients)/.test(file) ? 2 : 1).join("/");
const imports = sources.flatMap((file) =>
  [...readFileSync(join(root, file), "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, path]) => ({
    file,
    target: relative(root, join(root, dirname(file), path)),
  })),
);

function mayImport(from, to) {
  const row = (rows, part) => rows.findIndex((names) => names.includes(part));
  return from === to || SIDES.some((rows) => row(rows, from) >= 0 && row(rows, from) < row(rows, to));
}

test("each part imports only from the rows below it", () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(({ file, target }) => !mayImport(partOf(file), partOf(target)))).toEqual([]);
});

test("clients reach the database only through the node", () => {
  const direct = ({ file, target }) => file.startsWith("clients") && target.startsWith(join("platform", "store"));
  expect(imports.filter(direct)).toEqual([]);
});

test("every part has a row", () => {
  expect(SIDES.flat(2)).toEqual(expect.arrayContaining([...new Set(sources.map(partOf))]));
});
