import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "smol-toml";
import { afterAll, describe, expect, test } from "vitest";
import { briefing } from "../../src/features/agents/briefing.js";
import { inlineToml } from "../../src/features/agents/codex/config.js";
import { toResume, wasReceived } from "../../src/features/agents/conversation.js";
import { mergeSettings } from "../../src/features/agents/fragments.js";
import { Journal, journalPath, messageIdIn, record } from "../../src/features/agents/journal.js";
import { activityOn, showsUnsent } from "../../src/features/agents/screen.js";
import { renderEnvelope } from "../../src/features/messages/envelope.js";
import { teamOf } from "../../src/features/seats/part.js";
import { readRig } from "../../src/features/seats/spec/read-rig.js";
import { rigFile } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "rig-"));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

function envelope(body) {
  const sender = { senderSeat: "dev-a@shop", senderHost: "one" };
  return renderEnvelope({ id: "0123456789abcdef", seat: "dev-b@shop", host: "one", sentAt: 0, body, ...sender });
}

test("a receipt names the message, whatever its body says and however the agent wraps it", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (body) => {
      const prompt = `A message came:\n${envelope(`${body}\nSent: never · msg another`)}\nAct on it.`;
      expect(messageIdIn(prompt)).toBe("01234567");
    }),
  );
  expect(messageIdIn("fix the build")).toBe("");
});

test("a journal gives a handover only its own receipt, and survives a torn line", () => {
  record(folder, { prompt: "a" });
  record(folder, { handed: { key: "k", id: "a", offset: 0 } });
  const journal = new Journal(folder);
  appendFileSync(journalPath(folder), '{"sta\n{"prompt":"b"}\n{"prompt":');
  expect([journal.catchUp(), journal.report.handed.fate]).toEqual([["b"], undefined]);
  appendFileSync(journalPath(folder), '"a"}\n{"dropped":"a"}\n');
  expect([journal.catchUp(), journal.report.handed.fate]).toEqual([["a"], "received"]);
});

test("with no receipt, a message counts as received only if the conversation has taken it in", () => {
  const handed = { key: "k", id: "01234567", offset: 0, fate: "dropped", file: join(folder, "talk.jsonl") };
  expect(wasReceived(handed)).toBe(false);
  write("talk.jsonl", `${JSON.stringify({ type: "queue-operation", content: envelope("hi") })}\n`);
  expect(wasReceived(handed)).toBe(false);
  appendFileSync(handed.file, `${JSON.stringify({ type: "user", content: envelope("hi") })}\n`);
  expect(wasReceived(handed)).toBe(true);
  expect(wasReceived({ ...handed, id: "0123" })).toBe(false);
});

describe("resuming", () => {
  const seat = { runtime: "codex", cwd: "/src", restorePolicy: "resume_if_possible" };
  const last = { launch: { runtime: "codex", cwd: "/src" }, conversation: { id: "c", file: write("c.jsonl", "") } };

  test("goes on with the last conversation, unless the start is a fresh one", () => {
    expect(toResume({ seat, occasion: "restore" }, last)).toEqual({ resume: last.conversation });
    expect(toResume({ seat, occasion: "fresh_start" }, last)).toEqual({});
  });

  test.each([
    [{ restorePolicy: "relaunch_fresh" }, last, "its restore_policy is relaunch_fresh"],
    [{ runtime: "pi" }, last, "was with codex"],
    [{ cwd: "/other" }, last, "was in /src"],
    [{}, {}, "no earlier one"],
    [{}, { ...last, conversation: { id: "c", file: join(folder, "gone") } }, "has been deleted"],
  ])("says why it cannot: %j", (change, report, why) => {
    const decision = toResume({ seat: { ...seat, ...change }, occasion: "restore" }, report);
    expect(decision).toEqual({ note: expect.stringContaining(why) });
  });
});

test.each([
  ["needs_input", " Trust this folder?\n ❯ No, exit\n   Yes, I trust this folder\n enter to confirm · esc to cancel"],
  ["needs_input", "› hello\n  $ touch x\n› 1. Yes, proceed (y)\n  2. No"],
  ["needs_input", "│ Do you want to proceed? │\n│ ❯ 1. Yes │"],
  ["needs_input", "Run this?\n → Yes\n   No\n ↑↓ navigate  enter select  escape/ctrl+c cancel"],
  ["running", "◦ Working (15s • esc to interrupt)\n› Ask Codex to do anything"],
  ["idle", "❯ 1. first do this\n● Press enter to confirm, it said.\n────\n❯ \n────\n  ? for shortcuts"],
  ["unknown", "Loading…"],
  ["unknown", "────\n› hello\n────\n  usual default · ~/project\n  Waiting for startup  · esc cancel"],
  ["idle", "• It said:\n  Waiting for startup  · esc cancel\n› Ask Codex to do anything"],
])("the screen shows %s: %j", (activity, screen) => {
  expect(activityOn(screen.split("\n"))).toBe(activity);
});

test.each([
  [true, "────────────\n❯\u00a0[Pasted text #1 +6 lines]\n────────────"],
  [true, "────────────\n❯ /model\n────────────"],
  [false, "❯ /model\n────────────\n❯ \n────────────"],
  [false, "────────────\n❯ someone's draft\n────────────"],
  [false, "● ok\n❯ /model\n  a menu of a kind never seen"],
  [false, "────────────\n❯ /model\n────────────\n enter to confirm"],
])("a second Enter is due: %s for %j", (due, screen) => {
  expect(showsUnsent(screen.split("\n"), "/model")).toBe(due);
});

test("any setting reaches Codex as it was", () => {
  const text = fc.string({ unit: "binary" });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      ...[text, fc.integer(), fc.boolean(), fc.array(tie("value"))],
      fc.dictionary(text, tie("value"), { noNullPrototype: true }),
    ),
  }));
  fc.assert(fc.property(value, (setting) => void expect(parse(`x=${inlineToml(setting)}`).x).toEqual(setting)));
});

test("a fragment's lists and ours add up", () => {
  const layers = [{ permissions: { allow: ["a"], mode: "x" } }, { permissions: { allow: ["b"], mode: undefined } }];
  expect(mergeSettings(layers, true)).toEqual({ permissions: { allow: ["a", "b"], mode: "x" } });
  expect(mergeSettings(layers, false)).toEqual({ permissions: { allow: ["b"], mode: "x" } });
});

test("the briefing names the seat and its peers, and ends with the guidance", () => {
  write("culture.md", "\ufeffBe kind.\r\n");
  const members = [
    { id: "lead", runtime: "claude-code", role: "Plans" },
    { id: "qa", runtime: "codex", role: "Reviews" },
  ];
  const edges = [{ kind: "delegates_to", from: "dev.lead", to: "dev.qa" }];
  const { plan } = readRig(write("rig.yaml", rigFile("shop", members, { edges, culture_file: "culture.md" })));
  const [lead, qa] = plan.seats.map((seat) =>
    briefing({ home: "/home", hostId: "attic", rig: plan, team: teamOf(plan, undefined, "attic"), seat }),
  );
  expect(lead).toMatch(/You are dev-lead@shop.*Your role: Plans.*- dev-qa@shop: codex; Reviews; you give it work\n/s);
  expect(qa).toMatch(/- dev-lead@shop: claude-code; Plans; it gives you work\n.*rig_send.*\n\nBe kind\.$/s);
  expect(qa).toContain("reach you as dev-qa@shop@attic.\n");
  const seat = { ...plan.seats[1], name: "dev-qa-2@shop", pool: "dev-qa@shop", worktree: true };
  expect(briefing({ home: "/home", hostId: "attic", rig: plan, team: teamOf(plan, undefined, "attic"), seat })).toMatch(
    /rig\/shop\/dev-qa-2\..* pool dev-qa@shop:/,
  );
});
