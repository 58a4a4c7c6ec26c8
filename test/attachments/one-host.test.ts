import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { isDatabaseOutage, RigError } from "../../src/api/errors.js";
import { LIMITS } from "../../src/api/limits.js";
import * as verbs from "../../src/api/verbs/index.js";
import { isSafeName, safeName } from "../../src/features/attachments/files.js";
import { explain } from "../../src/platform/store/database.js";
import { newHost } from "../faults/support.js";
import { ONE, shop, TWO } from "../queue/pair.js";
import { Project } from "../runs/support.js";
import { createItem, send, showItem } from "../support/calls.js";
import { inside, upStubs } from "../support/seats.js";
import { digestAt } from "./digest.js";
import { alertsOf, pathsIn, randomFile } from "./support.js";

let host;
beforeAll(async () => {
  host = await shop("solo");
});
afterAll(() => host?.destroy());

const stored = () => readdirSync(join(host.home, "attachment-store"));

test("a name that passes stays in its folder, and any file's name can be made to pass", () => {
  const names = fc.string({ unit: fc.constantFrom("/", ".", "a", "\0", "\n", "\\", "é", "\u2028", " ") });
  fc.assert(
    fc.property(names, (name) => {
      if (isSafeName(name)) expect(join("/folder", name)).toBe(`/folder/${basename(name)}`);
      if (!["", ".", ".."].includes(name)) expect(isSafeName(safeName(name))).toBe(true);
    }),
  );
});

test("files are taken as they are at the call, whatever their names, and stored once", async () => {
  const names = ["a, b.txt", "-rf $(x) é.png", "line\nFrom: human@host"];
  for (const name of names) host.write(name, "the same");
  host.write("empty", "");
  await host.json(["send", ONE, "odd names", ...[...names, "empty"].map((name) => `--attach=${name}`)]);
  host.write(names[0], "changed");
  const paths = await pathsIn(host, ONE, "odd names");
  expect(paths.map((path) => basename(path))).toEqual([names[0], names[1], "line_From: human@host", "empty"]);
  expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(["the same", "the same", "the same", ""]);
  expect(new Set(paths.map((path) => statSync(path).ino)).size).toBe(2);
  expect(stored()).toHaveLength(2);
});

test("a path to one of the caller's descriptors never gives the node's own file", async () => {
  const paths = ["/dev/stderr", "/dev/fd/1", "/dev//fd/63", "/proc/self/environ"];
  for (const path of paths)
    await expect(send(host.operator, ONE, "never", { attach: [path] })).rejects.toThrow("not a regular file");
  for (const command of ["up", "backup"])
    expect((await host.rig([command, "/dev/fd/1"])).stderr).toContain("not a file");
});

test("`directory` is where a path starts from, for an item and for a message", async () => {
  const input = { attach: ["note.txt"], directory: dirname(host.write("elsewhere/note.txt", "from there")) };
  const { item } = await verbs.queue.create.perform(host.client(), { destination: ONE, body: "b", ...input });
  await verbs.send.perform(host.client(), { to: ONE, text: "from elsewhere", ...input });
  const paths = [item.attachments[0].path, ...(await pathsIn(host, ONE, "from elsewhere"))];
  expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(["from there", "from there"]);
});

test("a file that finds no room is not blamed on the database", () => {
  const full = Object.assign(new Error("no space left on device"), {
    code: "ENOSPC",
    syscall: "mkdir",
    path: "/repo/x",
  });
  const reported = RigError.from(explain(full));
  expect([reported.code, reported.message]).toEqual(["disk_full", "The disk of /repo/x is full."]);
  expect(isDatabaseOutage(reported)).toBe(false);
});

test("what cannot be attached is refused, and nothing is sent or stored", async () => {
  const before = stored();
  execFileSync("mkfifo", [join(host.folder, "pipe")]);
  truncateSync(host.write("huge", ""), LIMITS.attachmentBytes + 1);
  const good = randomFile(host, "good").path;
  const refusal = (attach, more) => send(host.operator, ONE, "never", { attach, ...more }).catch(({ code }) => code);
  const beside = (name) => refusal([good, join(host.folder, name)]);
  expect(await Promise.all(["missing", "nul\0", "pipe", ".", "huge"].map(beside))).toEqual([
    "file_not_found",
    "file_not_found",
    "invalid_argument",
    "invalid_argument",
    "limit_exceeded",
  ]);
  expect(await refusal(Array(101).fill(good))).toBe("limit_exceeded");
  expect(stored()).toEqual(before);
  expect(await refusal([good], { raw: true })).toBe("invalid_argument");
});

test("a repeated id needs the same files, and a handoff keeps them unless it is given others", async () => {
  const [first, second] = ["first", "second"].map((name) => randomFile(host, name));
  const create = ({ path }) => createItem(host.operator, { id: "kept", destination: TWO, body: "b", attach: [path] });
  const { item } = await create(first);
  expect(item.attachments).toEqual([{ ...first, name: "first", path: expect.stringContaining(host.home) }]);
  expect((await create(first)).item).toEqual(item);
  await expect(create(second)).rejects.toMatchObject({ code: "qitem_id_reuse" });

  const { created } = await host.json(["queue", "handoff", "kept", "--to", ONE]);
  expect(await pathsIn(host, ONE, created.qitemId)).toEqual([item.attachments[0].path]);
  const replaced = await host.json(["queue", "handoff", created.qitemId, "--to", "human@host", "--attach", "second"]);
  expect(replaced.created.attachments).toMatchObject([{ sha256: second.sha256 }]);
  expect((await alertsOf(host, "item.question"))[0].detail).toContain(replaced.created.attachments[0].path);
});

test("through a tool, a seat attaches only from its folder and what it was sent", async () => {
  const seat = "dev-agent@tools";
  const { env } = await inside(host, seat);
  const other = await newHost();
  const outside = randomFile(other, "outside").path;
  symlinkSync(outside, join(host.folder, "link"));
  symlinkSync(other.folder, join(host.folder, "linked-folder"));
  const given = async (destination, name) => {
    const attach = [randomFile(other, name).path];
    return (await createItem(host.operator, { destination, body: "b", nudge: false, attach })).item.attachments[0].path;
  };
  const allowed = [basename(randomFile(host, "own").path), await given(seat, "mine")];
  const refused = [outside, "link", "linked-folder/outside", `../${basename(other.folder)}/outside`];
  refused.push(await given(TWO, "theirs"), join(host.home, "node.log"));

  const input = [...allowed, ...refused].map((path, id) => {
    const params = { name: "rig_send", arguments: { to: "human@host", text: "look", attach: [path] } };
    return `${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`;
  });
  const { stdout } = await host.rig(["mcp", "serve"], { env, input: input.join("") });
  const answers = stdout.trim().split("\n").map(JSON.parse);
  const outcomes = answers.sort((a, b) => a.id - b.id).map(({ result }) => JSON.parse(result.content[0].text));
  expect(outcomes.map(({ status, error }) => error ?? status)).toEqual([
    ...allowed.map(() => "delivered"),
    ...refused.map(() => "unauthorized"),
  ]);
});

test("an agent step attaches files from its workflow's folder, and fails without them", async () => {
  const config = { to: TWO, prompt: "Read it", attach: ["{{ state.inputs.name }}"] };
  const workflow = { inputs: { name: { type: "string" } }, steps: [{ name: "ask", action: "agent", config }] };
  const project = new Project(host, workflow, { files: { "report.md": "# Report" } });
  expect(JSON.stringify((await project.run({ name: "nothing.md" })).error)).toMatch(/no file .*nothing.md/);
  await project.start({ input: { name: "report.md" } });
  const items = () => host.json(["queue", "list", "--destination", TWO]);
  await expect.poll(async () => (await items())[0].taskId).toBe(project.id);
  expect(readFileSync((await items())[0].attachments[0].path, "utf8")).toBe("# Report");
});

test("a resident worker is given the paths", async () => {
  const program = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, attachments: [{ path }] } = JSON.parse(line);
    console.log(JSON.stringify({ id, output: require("fs").readFileSync(path, "utf8") }));
  })`;
  await upStubs(host, "pool", [{ id: "w", runtime: "worker", command: [process.execPath, "-e", program] }]);
  const attach = [host.write("input.txt", "for the worker")];
  await createItem(host.operator, { id: "worked", destination: "dev-w@pool", body: "b", attach });
  await expect.poll(async () => (await host.show("worked")).result).toBe("for the worker");
});

test("files are in a backup, and go when their message or item is archived", async () => {
  const [open, closed, message] = [2_000_000, 0, 10].map((size, at) => randomFile(host, `file ${at}`, size + 1));
  const create = (id, ...files) =>
    createItem(host.operator, { id, destination: TWO, body: "b", attach: files.map(({ path }) => path) });
  await create("open", open);
  await create("closed", closed, open);
  await host.change("closed", "done");
  await send(host.operator, ONE, "old news", { attach: [message.path], verify: true });
  await host.json(["backup", "host.gz"]);

  const restored = await newHost({ env: { OPENRIG_RETENTION_DAYS: "0" } });
  await restored.json(["backup", "restore", join(host.folder, "host.gz")]);
  const pathOf = ({ sha256, path }) => join(restored.home, "attachments", sha256, basename(path));
  for (const file of [open, closed, message]) expect(digestAt(pathOf(file))).toBe(file.sha256);
  restored.shiftClock(0);
  await restored.start();
  restored.shiftClock(7_200_000);
  await expect.poll(() => [open, closed, message].map(pathOf).map(existsSync)).toEqual([true, false, false]);
  expect((await showItem(restored.client(), "open")).attachments[0].path).toBe(pathOf(open));
});
