import { readdirSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MessageRpc, ViewRpc } from "../../src/api/services.js";
import { readsAsAnswer } from "../../src/features/messages/raw-answers.js";
import { parseKeys } from "../../src/features/seats/runtimes/screen-prompts.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { send } from "../support/calls.js";
import { as, startLoggingHost, upStubs } from "../support/seats.js";
import { alertOn, alertsOn, answer, cleared } from "./support.js";

let a;
let b;
const file = (host, name) => readIfThere(join(host.folder, name));
const script = (id, text) => ({ id, command: ["sh", "-c", text] });
const asking = (host, subject) => alertOn(host, { code: "seat.asking", subject });
const onMap = async (name) =>
  (await a.client().call(ViewRpc.map, {})).rigs.flatMap(({ seats }) => seats).find((seat) => seat.name === name);

beforeAll(async () => {
  [a, b] = await Promise.all([startLoggingHost(), startLoggingHost()]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("an answer passes the message that its question holds, and belongs to that one question", async () => {
  const seat = "dev-s@twice";
  const ask = 'printf "Deploy now? [y/N] "; read it; echo "$it" >> took';
  await upStubs(a, "twice", [script("s", `${ask}; ${ask}; cat >> took`)]);
  const first = await asking(a, seat);
  expect(first).toMatchObject({ severity: "warning", choices: [{ id: "answer", needsText: true }] });
  expect(first.detail).toContain("Deploy now?");
  expect(await a.json(["send", seat, "hello"])).toMatchObject({ status: "held" });

  expect(await answer(a, first.id, "answer")).toBe("answer_required");
  expect(await answer(a, first.id, "allow")).toBe("invalid_argument");
  const both = await Promise.all([answer(a, first.id, "answer", "y"), answer(a, first.id, "answer", "y")]);
  expect(both).toEqual(expect.arrayContaining([expect.objectContaining({ subject: seat }), "alert_gone"]));
  expect((await asking(a, seat)).id).not.toBe(first.id);
  expect(await answer(a, first.id, "answer", "late")).toBe("alert_gone");

  expect(await a.refusal(["send", seat, "--raw", "y"], as("dev-x@other"))).toMatchObject({ error: "answer_required" });
  expect(await a.json(["send", seat, "--raw", "no"])).toMatchObject({ status: "delivered" });
  await expect.poll(() => file(a, "took")).toMatch(/^y\nno\n.*hello/s);
  const events = await a.json(["events", "--subject", first.id]);
  expect(events.map(({ kind }) => kind).sort()).toEqual(["alert.answered", "alert.cleared", "alert.raised"]);
  expect(events.find(({ kind }) => kind === "alert.answered").data).toMatchObject({ by: `human@host@${a.id}` });
});

test("a peer answers only with manage, and a password is stored on neither host", async () => {
  const seat = "dev-s@secret";
  const ask = 'stty -echo; printf "Password: "; read it; stty echo; echo; echo "$it" >> took';
  await upStubs(b, "secret", [script("s", `${ask}; ${ask}; cat`)]);
  const { id, choices } = await asking(b, seat);
  expect(choices).toMatchObject([{ secret: true }]);
  expect(await answer(a, id, "answer", "hunter-0")).toBe("remote_denied");
  expect(await a.refusal(["send", seat, "--host", b.id, "--raw", "hunter-0"])).toMatchObject({
    error: "remote_denied",
  });
  await b.json(["host", "allow", a.id, "manage"]);
  expect(await a.refusal(["answer", id, "answer", "--text", "x"], as("dev-x@other"))).toMatchObject({
    error: "unauthorized",
  });

  expect(await a.json(["answer", seat, "answer", "--text", "-"], { input: "hunter-1\n" })).toMatchObject({
    id,
    host: b.id,
  });
  await expect.poll(() => file(b, "took")).toBe("hunter-1\n");
  await asking(b, seat);
  const raw = ["send", seat, "--host", b.id, "--id", "once", "--raw", "hunter-2"];
  for (const _ of [1, 2]) expect(await a.json(raw)).toMatchObject({ status: "delivered" });
  await expect.poll(() => file(b, "took")).toBe("hunter-1\nhunter-2\n");

  await upStubs(b, "shell", [{ id: "s", runtime: "terminal" }]);
  await b.json(["send", "dev-s@shell", "--raw", ask]);
  await asking(b, "dev-s@shell");
  await a.json(["send", "dev-s@shell", "--host", b.id, "--raw", "hunter-3"]);
  await expect.poll(() => file(b, "took")).toContain("hunter-3\n");

  // Sent before its prompt: it waits, and is erased once the prompt has read it.
  await b.json(["send", "dev-s@shell", "--raw", `mkfifo go; cat go; ${ask}`]);
  await expect.poll(() => readdirSync(b.folder)).toContain("go");
  const early = () => send(a.client(), "dev-s@shell", "hunter-4", { host: b.id, id: "early", raw: true, waitMs: 0 });
  const history = async (host) => JSON.stringify(await host.client().call(MessageRpc.history, there));
  const there = { seat: "dev-s@shell", host: b.id };
  await early();
  await expect.poll(() => history(b)).toContain("hunter-4");
  await writeFile(join(b.folder, "go"), "");
  await expect.poll(() => file(b, "took")).toContain("hunter-4\n");
  await expect.poll(() => history(a)).not.toContain("hunter");
  expect(await early()).toMatchObject({ status: "delivered" });
  expect((await b.json(["capture", "dev-s@shell"])).content).not.toContain("hunter");

  // Queued while its host is down, it finds the prompt there already, and is refused.
  await b.json(["send", "dev-s@shell", "--raw", ask]);
  await asking(b, "dev-s@shell");
  await b.stop();
  await a.json(["send", "dev-s@shell", "--host", b.id, "--raw", "hunter-5"]);
  await a.stop();
  await b.start();
  await asking(b, "dev-s@shell");
  await a.start();
  const bounce = await alertOn(a, { code: "mail" });
  expect(bounce.summary).toContain("at a password prompt");
  await answer(a, bounce.id, "dismiss");

  for (const host of [a, b]) {
    await host.json(["backup", "all.gz"]);
    expect(gunzipSync(readFileSync(join(host.folder, "all.gz"))).toString()).not.toContain("hunter");
    const logs = readdirSync(host.home, { recursive: true }).filter((name) => name.endsWith(".log"));
    expect(logs.map((name) => readIfThere(join(host.home, name))).join()).not.toContain("hunter");
  }
});

test("a seat that unsets its variables still cannot answer", async () => {
  const { qitemId } = await a.json(["queue", "create", "--destination", "human@host", "--body", "May I?"]);
  const rig = 'env -i PATH="$PATH" OPENRIG_HOME="$OPENRIG_HOME" rig';
  const tries = [`answer ${qitemId} answer --text yes`, `queue done ${qitemId} --result true`];
  await upStubs(a, "sly", [script("s", `${tries.map((line) => `${rig} ${line} --json >> tried`).join("; ")}; cat`)]);
  await expect.poll(() => file(a, "tried").match(/"unauthorized".*dev-s@sly/g)).toHaveLength(2);
  expect(await answer(a, qitemId, "decline")).toMatchObject({ code: "item.question" });
});

test("an agent's dialog takes keys while its screen stands, and an answer is never held for the model", async () => {
  const agent = `#!${process.execPath}
const { appendFileSync } = require("fs");
if (process.argv.includes("--version")) { console.log("1.0.0"); process.exit(); }
let chosen = 1;
const draw = () => process.stdout.write("\\x1b[2J\\x1b[H" + (chosen === 0 ? "❯ " :
  "Trust this folder?\\r\\n" + ["No", "Yes"].map((label, i) => (i + 1 === chosen ? "❯ " : "  ") + (i + 1) + ". " + label + "\\r\\n").join("")));
process.stdin.setRawMode(true).on("data", (key) => {
  appendFileSync("keys", JSON.stringify(String(key)));
  chosen = String(key) === "\\r" ? 0 : 2;
  draw();
});
draw();`;
  const seat = "dev-s@dialog";
  a.write("bin/pi", agent, { mode: 0o755 });
  await upStubs(a, "dialog", [{ id: "s", runtime: "pi", env: { PATH: `${a.folder}/bin:${a.env.PATH}` } }]);
  const first = await asking(a, seat);
  expect(first).toMatchObject({ detail: "Trust this folder?\n❯ 1. No\n  2. Yes", choices: [{ id: "keys" }] });
  expect(await a.refusal(["send", seat, "--raw", "1"])).toMatchObject({ hint: expect.stringContaining("keys") });
  expect(await answer(a, first.id, "keys", "Donw Enter")).toBe("invalid_argument");

  a.tmux("send-keys", "-t", `=${seat}:`, "Down");
  await expect.poll(() => a.tmux("capture-pane", "-p", "-t", `=${seat}:`)).toContain("❯ 2");
  expect(await answer(a, first.id, "keys", "Enter")).toBe("alert_gone");
  await expect.poll(async () => (await asking(a, seat)).detail).toContain("❯ 2");
  expect(await answer(a, seat, "keys", "Down Enter 1")).toMatchObject({ code: "seat.asking" });
  await cleared(a, { subject: seat });
  expect(file(a, "keys")).toBe('"\\u001b[B""\\u001b[B""\\r"');
  await a.json(["down", "dialog"]);
});

test("states and alerts keep their age and id through a crash, and what changed meanwhile is caught up with", async () => {
  const ask = 'printf "Sure? [y/n] "; read it; cat';
  const dead = script("dead", "test -e mended && cat; exit 3");
  const members = [{ id: "idle", runtime: "stub" }, dead, script("asks", ask), script("answered", ask)];
  await a.rig(["up", a.write("ages.yaml", rigFile("ages", members))]);
  const exited = await alertOn(a, { code: "seat.exited", subject: "dev-dead@ages" });
  const [asks] = await Promise.all([asking(a, "dev-asks@ages"), asking(a, "dev-answered@ages")]);
  await expect.poll(async () => (await alertsOn(a))[0].summary).toBe("dev-dead@ages exited with status 3.");
  await expect.poll(async () => (await onMap("dev-idle@ages")).state).toBe("idle");
  const idle = await onMap("dev-idle@ages");

  await a.stop();
  await a.start();
  await a.kill();
  a.tmux("send-keys", "-t", "=dev-answered@ages:", "y", "Enter");
  await a.start();
  await cleared(a, { subject: "dev-answered@ages" });
  expect((await alertsOn(a)).map(({ id, since }) => [id, since])).toEqual(
    [exited, asks].map(({ id, since }) => [id, since]),
  );
  expect(await onMap("dev-idle@ages")).toEqual(idle);

  a.write("mended", "");
  await a.json(["answer", "dev-dead@ages", "restart"]);
  await cleared(a, { code: "seat.exited" });
  await a.json(["down", "ages"]);
  await cleared(a, {});
});

test("a question is seen after a flood of output", async () => {
  await upStubs(a, "flood", [
    script("s", 'yes | head -n 300000; printf "Go on? [y/N] "; read it; echo "$it" > went; cat'),
  ]);
  await answer(a, (await asking(a, "dev-s@flood")).id, "answer", "y");
  await expect.poll(() => file(a, "went")).toBe("y\n");
});

test("only names of keys pass as keys, and a prompt does not pass as an answer", () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[a-z]{9,20}$/), (word) => {
      expect(() => parseKeys(`Down ${word} Enter`)).toThrow("is not a key");
    }),
  );
  expect(parseKeys(" Down  2 C-c\n")).toEqual(["Down", "2", "C-c"]);
  const texts = ["", "1", "Yes, go on", "trust it", "/compact", "now review the diff"];
  expect(texts.filter((text) => readsAsAnswer(text, "❯ 1. Trust it"))).toEqual(texts.slice(0, 4));
});
