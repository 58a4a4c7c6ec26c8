import { execFile, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { packagePath, programPath } from "../../src/base/programs.js";
import { connect } from "../../src/clients/library/library.js";
import { Host, TOKEN } from "../support/host.js";
import { PAGES } from "./pages.js";

/** Only lines that begin with `rig` or `cd` run. parse.test.ts checks the others, and these. */
const ONLY_PARSED = {
  "needs a terminal, or does not end": /^rig (attach|ui|daemon run|chatroom wait)|--follow|logs -f/,
  "changes the machine, or names another one": /^rig daemon (un)?install|:\/\/(?!build-1:7433)/,
  "listens on the machine's interfaces": /^rig host invite(?!.*--address 127)/,
  "needs a real agent": /^rig adopt|\bpair\b(?<!show pair)/,
  "needs a server or a shell of the reader's": /^rig (mcp call|completion fish)|mcp:tracker|pr-audit/,
  "needs repositories, which test/branches has": /^rig diff|--branch/,
  "needs a host that may be managed, which test/moves has": /^rig move/,
  "needs a merge queue, which test/merges has": /^rig merge(?! ls)|^rig answer \S+ (approve|reject)/,
  "is slow, and has a test of its own": /^rig (demo|backup restore)/,
  ...(spawnSync("python3", ["-V"]).error && { "needs Python": /words/ }),
};

const SEAT = "dev-main@shop";
const TRIAGE = { id: "triage", every: "1d", to: SEAT, body: "Triage the new issues." };
const rigFile = (name, ...ids) =>
  JSON.stringify({ version: "0.2", name, pods: [{ id: "dev", members: ids.map((id) => ({ id, runtime: "stub" })) }] });
// The step that the input names as `stuck` fails at its first attempt, and waits for a person.
const step = (name) => ({
  name,
  action: "shell_exec",
  config: { command: `[ {{ state.inputs.stuck }} != ${name} ] || ! mkdir "$OPENRIG_RUN_ID"` },
  on_failure: "fallback_to_human",
});
const workflow = JSON.stringify({
  inputs: { ticket: { type: "integer", default: 1 }, stuck: { type: "string", default: "none" } },
  steps: ["fetch", "score", "notify"].map(step),
});
/** The files that examples take for granted. */
const FILES = {
  "team.yaml": rigFile("other", "main"),
  "triage.yaml": workflow,
  "nightly.yaml": workflow,
  "review.md": "Looks good.",
  "task.md": "Fix the login.",
  "summary.json": "{}",
  "items.jsonl": JSON.stringify({ destination: SEAT, body: "One of many" }),
};

let near;
let far;
let client;
let shop;

const shellEnv = () => ({ ...near.env, PATH: `${near.folder}/bin:${near.env.PATH}`, RIG_TOKEN: TOKEN });

beforeAll(async () => {
  [near, far] = await Promise.all(
    ["laptop", "build-1"].map((name) => Host.start({ env: { OPENRIG_HOST_NAME: name } })),
  );
  client = connect({ env: shellEnv() });
  // A rig belongs to its file, and the README brings `shop` up from its own folder.
  [shop] = [near, far].map((host) => host.write("README.md/rig.yaml", rigFile("shop", "main", "qa")));
  for (const [name, content] of Object.entries(FILES)) near.write(`files/${name}`, content);
  near.write("src/shop/README.md", "");
  mkdirSync(join(near.folder, "bin"));
  symlinkSync(programPath("rig"), join(near.folder, "bin", "rig"));
  await Promise.all([
    near.link(far),
    near.json(["up", near.write("ops/rig.yaml", JSON.stringify({ name: "ops", schedules: [TRIAGE] }))]),
    ...[near, far].map((host) => host.json(["up", "README.md/rig.yaml"])),
    far.json(["state", "put", "T-42", "extract", "--payload", "1"]),
  ]);
});
afterAll(async () => {
  await client?.close();
  await Promise.all([near?.destroy(), far?.destroy()]);
});

/** An id that is in the state which the line's verb needs. */
async function idFor(line, folder) {
  if (line.includes("$ALERT")) {
    const { item } = await client.queue.create({ destination: "human@host", body: "Which region?" });
    return (await client.inbox({ host: near.id })).find(({ subject }) => subject === item.qitemId).id;
  }
  if (line.includes("inbox")) return (await near.json(["send", "human@host", "Hello"])).id;
  if (line.includes("outbox")) {
    await near.json(["up", near.write("idle/rig.yaml", rigFile("idle", "main"))]);
    await near.json(["down", "idle"]);
    return (await near.json(["send", "dev-main@idle", "Hello"])).id;
  }
  if (line.includes("$RUN")) {
    const stuck = /(resume|cancel) \$RUN( --step (\w+)| --update-env|$)/.exec(line);
    const input = { stuck: stuck ? (stuck[3] ?? "score") : "none" };
    return (await client.runs.run({ file: join(folder, "triage.yaml"), input })).id;
  }
  const { qitemId } = (await client.queue.create({ destination: SEAT, body: "Work" })).item;
  if (line.includes("unclaim")) await near.json(["queue", "claim", qitemId, "--source", SEAT]);
  if (line.includes("resolve")) await near.json(["queue", "block", qitemId, "--on", "human@host"]);
  return qitemId;
}

/** Gives the next line the hosts that this one had. */
async function undo(line) {
  if (line.startsWith("rig down shop")) await near.json(["up", shop]);
  if (line === "rig daemon stop") await near.start();
  if (line.startsWith("rig host rm")) await near.link(far);
}

const runnable = (line) => /^(rig|cd) /.test(line) && !Object.values(ONLY_PARSED).some((pattern) => pattern.test(line));
// These are about real agents throughout.
const pages = PAGES.filter(({ path }) => !["docs/starters.md", "docs/overnight.md"].includes(path))
  .map((page) => ({ ...page, lines: page.lines.map((line) => line.replace(/\s+# .*/, "")).filter(runnable) }))
  .filter(({ lines }) => lines.length > 0);

describe.each(pages)("$path", ({ path, blocks, lines }) => {
  let top;
  let cwd;

  beforeAll(() => {
    top = cwd = join(near.folder, path);
    cpSync(join(near.folder, "files"), top, { recursive: true });
    cpSync(packagePath("fixtures", "content"), join(top, "fixtures", "content"), { recursive: true });
    for (const { code } of blocks) {
      const [, name] = /^# (\w[\w-]*\.\w+)\n/.exec(code) ?? [];
      if (name) near.write(join(path, name), code.replace(/runtime: (claude-code|codex|pi)/g, "runtime: stub"));
    }
  });

  test.each(lines)("%s", async (line) => {
    if (line.startsWith("cd ")) cwd = join(cwd, line.slice(3));
    const id = /\$(ID|RUN|ALERT)/.test(line) ? await idFor(line, top) : "";
    const env = { ...shellEnv(), ID: id, RUN: id, ALERT: id, API_KEY: "corrected" };
    if (line.includes("$CODE")) env.CODE = (await far.json(["host", "invite", "--address", far.url])).code;
    if (/^rig (whoami|queue (next|claim|unclaim))/.test(line)) env.OPENRIG_SESSION_NAME = SEAT;
    const command = line.startsWith("cd ") ? "true" : line.replace("http://build-1:7433", far.url);
    const outcome = await promisify(execFile)("bash", ["-c", command], { cwd, env }).catch((error) => error);
    expect(outcome.code ?? 0, `${outcome.stdout}${outcome.stderr}`).toBe(0);
    await undo(line);
  });
});
