import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { TranscriptTurns } from "../../src/features/agents/claude/transcript-turns.js";
import { Turns } from "../../src/features/agents/codex/turns.js";
import { failureOf } from "../../src/features/agents/pi/failure.js";
import { activityOn } from "../../src/features/agents/screen.js";

// `npm run test:agents` shows that the real agents say these things. Here are the orders and cases that it cannot arrange.
const folder = mkdtempSync(join(tmpdir(), "rig-"));
const file = join(folder, "transcript.jsonl");
afterAll(() => rmSync(folder, { recursive: true }));

const said = (type, text) => ({ type, message: { content: [{ type: "text", text }] } });
const error = (text, rest) => ({ ...said("assistant", text), isApiErrorMessage: true, ...rest });
const notice = (content) => ({ type: "system", subtype: "informational", content });
const LINES = {
  prompt: { type: "user", message: { content: "Grüße" } },
  answer: said("assistant", "ok"),
  end: { type: "system", subtype: "turn_duration" },
  escape: said("user", "[Request interrupted by user for tool use]"),
  limit: error("Limit", { apiError: "usage_limit_reached", apiErrorParams: { rate_limit_info: { resetsAt: 99 } } }),
  throttled: error("API Error: 429", { error: "rate_limit" }),
  waits: notice("Usage limit reached · set to continue automatically at 2:23pm"),
  cancelled: notice("Automatic continue cancelled · /rate-limit-options to wait again"),
  subagentFails: error("API Error: 500", { isSidechain: true }),
};
const transcript = (names) =>
  names.map((name, index) => `${JSON.stringify({ ...LINES[name], timestamp: new Date(index + 1) })}\n`).join("");

function turnAfter(names, since = 0) {
  writeFileSync(file, transcript(names));
  const turns = new TranscriptTurns();
  turns.catchUp(file, since);
  return turns.turn;
}

test.each([
  ["prompt answer end prompt", { at: 3, outcome: "completed" }],
  ["prompt answer escape end", { at: 3, outcome: "interrupted" }],
  ["prompt answer throttled end", { outcome: "failed" }],
  ["prompt answer end subagentFails", { outcome: "completed" }],
  ["prompt limit waits prompt limit", { at: 5, outcome: "limited", resetsAt: 99_000, continues: true }],
  ["prompt limit waits cancelled", { at: 2, outcome: "limited", continues: false }],
  ["prompt limit waits prompt answer limit", { at: 6, continues: false }],
])("Claude Code's transcript: %s", (names, turn) => {
  expect(turnAfter(names.split(" "))).toMatchObject(turn);
});

test("a resumed Claude Code does not bring the last launch's limit with it", () => {
  expect(turnAfter(["prompt", "limit"], 3)).toBeUndefined();
});

test("a transcript gives the same turn however its writes are cut", () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...Object.keys(LINES))), fc.integer({ min: 20, max: 400 }), (names, size) => {
      const whole = turnAfter(names);
      const bytes = Buffer.from(transcript(names));
      const turns = new TranscriptTurns();
      writeFileSync(file, "");
      for (let start = 0; start < bytes.length; start += size) {
        appendFileSync(file, bytes.subarray(start, start + size));
        turns.catchUp(file, 0);
      }
      expect(turns.turn).toEqual(whole);
    }),
  );
});

test("Claude Code's wait for a reset is no dialog", () => {
  expect(activityOn(["❯", "─────", "    Continuing automatically at 2:23pm · esc to cancel"])).toBe("idle");
});

function codex() {
  const [entries, calls] = [[], []];
  const turns = new Turns(folder, (entry) => entries.push(entry));
  turns.opened("main", { call: async (method, { threadId }) => calls.push(`${method} ${threadId}`) }, false);
  const notify = (method, params) => turns.notified({ method, params: { threadId: "main", ...params } });
  return { turns, entries, calls, notify };
}

test("Codex's limit ends when the last window that is used up does, and a subagent's failure is not the seat's", () => {
  const { entries, notify } = codex();
  const failed = (codexErrorInfo) => ({ id: "1", status: "failed", error: { message: "No.", codexErrorInfo } });
  const window = (usedPercent, resetsAt) => ({ usedPercent, resetsAt });
  notify("turn/completed", { threadId: "sub", turn: failed("unauthorized") });
  for (const weekly of [40, 100]) {
    notify("account/rateLimits/updated", { rateLimits: { primary: window(100, 5), secondary: window(weekly, 9) } });
    notify("turn/completed", { turn: failed("usageLimitExceeded") });
  }
  notify("turn/completed", { turn: failed({ responseTooManyFailedAttempts: { httpStatusCode: 429 } }) });
  const ends = entries.flatMap(({ turn }) => (turn ? `${turn.outcome} ${turn.resetsAt}` : []));
  expect(ends).toEqual(["limited 5000", "limited 9000", "failed undefined"]);
});

test("an interrupt reaches a Codex turn that has no id yet, and never a later one", async () => {
  const { turns, calls, notify } = codex();
  notify("thread/status/changed", { status: { type: "active" } });
  await turns.obey("interrupt");
  notify("turn/started", { turn: { id: "1" } });
  await expect.poll(() => calls).toEqual(["turn/interrupt main", "thread/backgroundTerminals/clean main"]);
  notify("turn/completed", { turn: { id: "1", status: "interrupted" } });
  await turns.obey("interrupt");
  notify("thread/status/changed", { status: { type: "idle" } });
  notify("thread/status/changed", { status: { type: "active" } });
  notify("turn/started", { turn: { id: "2" } });
  expect(calls).toHaveLength(2);
});

test.each([
  ['429 {"error":{"type":"usage_limit_reached","resets_at":7}}', {}, { outcome: "limited", resetsAt: 7000 }],
  ["You exceeded your quota: insufficient_quota", { status: 429 }, { outcome: "limited" }],
  ["429 This exceeds your rate limit for long context", { status: 429 }, { outcome: "failed" }],
  ["No API key found for anthropic", {}, { outcome: "signed_out" }],
  ["Your input exceeds the context window of this model", { status: 400 }, { outcome: "context_full" }],
  ["500 request 1401 failed", { status: 500 }, { outcome: "failed" }],
])("Pi's error: %s", (message, refusal, ending) => {
  expect(failureOf(message, refusal)).toMatchObject(ending);
});
