import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { readTranscript } from "../../src/api/client/transcript.js";
import { sideThreadRecorder } from "../../src/features/agents/codex/side-threads.js";
import { FILE_FORMATS } from "../../src/features/agents/formats.js";
import { record } from "../../src/features/agents/journal.js";
import { SecretPrints } from "../../src/features/agents/secret-prints.js";
import { readConversation } from "../../src/features/transcripts/conversation.js";
import { costOf } from "../../src/features/usage/prices.js";
import { readSpend } from "../../src/features/usage/read-spend.js";
import { linesBackward, linesForward } from "../../src/platform/files/read-lines.js";

const root = mkdtempSync(join(tmpdir(), "rig-usage-"));
afterAll(() => rmSync(root, { recursive: true }));
const AT = "2027-01-02T10:00:00.000Z";

function write(name, ...lines) {
  const file = join(root, name);
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return file;
}

async function textsOf(lines) {
  const texts = [];
  for await (const { text } of lines) texts.push(text);
  return texts;
}

const assistant = (id, output, more) => ({
  ...{ type: "assistant", timestamp: AT, ...more },
  message: { id, model: more?.model ?? "m", content: [], usage: { input_tokens: 10, output_tokens: output } },
});
const readClaude = (file, cursor, since = 0) =>
  readSpend({ id: "c", file, runtime: "claude-code", since }, FILE_FORMATS["claude-code"], cursor, true);

test("lines are the same in both directions, across chunks, without the one that is being written", async () => {
  const line = fc.tuple(fc.constantFrom("", "é", "😀", "ab"), fc.constantFrom(0, 1, 3, 131_071, 131_072));
  const file = join(root, "lines");
  await fc.assert(
    fc.asyncProperty(fc.array(line, { maxLength: 6 }), fc.constantFrom("", "{"), async (parts, torn) => {
      const lines = parts.map(([text, count]) => text.repeat(count));
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join("") + torn);
      writeFileSync(file, bytes);
      expect(await textsOf(linesForward(file, 0, bytes.length))).toEqual(lines);
      expect((await textsOf(linesBackward(file, Infinity))).reverse()).toEqual(lines);
    }),
    { numRuns: 30 },
  );
});

test("Claude Code's own total makes up for output that its lines left out, once", async () => {
  const error = assistant("e", 0, { model: "<synthetic>" });
  const file = write("claude/c.jsonl", assistant("a", 1), assistant("a", 5), assistant("b", 1), error, null);
  write("claude/c/subagents/agent-1.jsonl", assistant("s", 7, { isSidechain: true }));
  const total = { type: "cost-state", startTime: 5, modelUsage: { "m[1m]": { inputTokens: 30, outputTokens: 40 } } };
  write("claude/c.jsonl", total);
  const { spends, cursor } = await readClaude(file);
  expect(spends.map(({ output }) => output)).toEqual([1, 5, 1, 7, 27]);
  expect(spends.at(-1)).toMatchObject({ input: 0, model: "m" });
  write("claude/c.jsonl", total);
  expect((await readClaude(file, cursor)).spends).toEqual([]);
  // What a conversation spent before it came to the seat is not the seat's.
  expect((await readClaude(file, undefined, Date.parse(AT) + 1)).spends).toEqual([]);
});

test("Codex's threads with no rollout are recorded, and no others", () => {
  const file = join(root, "side.jsonl");
  const see = sideThreadRecorder(file);
  const tokenUsage = { last: { inputTokens: 30, cachedInputTokens: 20, outputTokens: 4 }, total: { totalTokens: 34 } };
  see({ id: 1, result: { thread: { id: "title", ephemeral: true }, model: "small" } });
  see({ id: 2, result: { thread: { id: "main" }, model: "large" } });
  for (const threadId of ["main", "title"]) see({ params: { threadId, tokenUsage } });
  expect(JSON.parse(readFileSync(file, "utf8"))).toMatchObject({ model: "small", input: 10, cacheRead: 20, output: 4 });
});

test.each([
  [{ cacheRead: 1e5, cacheWrite: 1e5, cacheWriteHour: 4e4 }, 0.3 + 1.5 + 0.03 + 0.225 + 0.24],
  [{ model: "anthropic/claude-sonnet-4-6", provider: "my-gateway" }, 1.8],
  [{ model: "claude-sonnet-4-6[1m]" }, 1.8],
  [{ model: "global.anthropic.claude-sonnet-4-6" }, 1.8],
  [{ model: "claude-opus-5-6[1m]" }, 2.4],
  [{ model: "home-made", usd: 0.5 }, 0.5],
  [{ model: "home-made" }, undefined],
  [{ model: "" }, undefined],
  [{ model: "deepseek-chat", provider: "ollama" }, undefined],
  [{ output: null }, undefined],
])("%j costs %s", (more, usd) => {
  const tokens = { input: 1e5, cacheRead: null, cacheWrite: null, output: 1e5 };
  const cost = costOf({ id: "", at: Date.parse(AT), model: "claude-sonnet-4-6", ...tokens, ...more });
  expect(cost).toEqual(usd && expect.closeTo(usd, 9));
});

test("prints find a secret that they do not hold", () => {
  const secret = fc.stringMatching(/^[A-Zé_]{12,40}$/);
  fc.assert(
    fc.property(secret, fc.stringMatching(/^[a-z 😀]*$/u), (word, around) => {
      const folder = mkdtempSync(join(root, "prints-"));
      new SecretPrints(folder).add([word]).save();
      expect(readFileSync(join(folder, "secret-prints.json"), "utf8")).not.toContain(word);
      const masked = new SecretPrints(folder).mask(`${word} ${around} ${encodeURIComponent(word)}`);
      expect(masked).toBe(`*** ${around} ***`);
    }),
    { numRuns: 25 },
  );
});

test("a long conversation is read in pages from its end, each entry once", async () => {
  const folder = mkdtempSync(join(root, "agent-"));
  const said = Array.from({ length: 60 }, (_, n) => `said ${n} ${"x".repeat(n === 7 ? 600_000 : 50_000)}`);
  const prompt = (content) => ({ type: "message", timestamp: AT, message: { role: "user", content } });
  record(folder, { launch: { runtime: "pi" } });
  for (const [id, part] of [said.slice(0, 30), said.slice(30)].entries())
    record(folder, { conversation: { id: `c${id}`, file: write(`pi/${id}.jsonl`, ...part.map(prompt)) } });
  let pages = 0;
  const read = async ({ before, tail }) => {
    pages++;
    return readConversation(folder, { before, enough: tail ?? Infinity, mask: String });
  };
  const starts = ({ entries }) => entries.map(({ text }) => text.split(" ", 2).join(" "));
  const all = await readTranscript(read, { entries: true });
  const expected = said.map((_, n) => `said ${n}`).toSpliced(30, 0, "a new");
  expect([starts(all), all.earlier, pages > 2]).toEqual([expected, undefined, true]);
  expect(all.entries[7].text).toMatch(/x\n… \(cut from 600,007 characters\)$/);
  expect(starts(await readTranscript(read, { entries: true, grep: "said \\d?3 ", tail: 4 }))).toEqual(
    [23, 33, 43, 53].map((n) => `said ${n}`),
  );
  const last = await readTranscript(read, { entries: true, tail: 30 });
  expect(starts(last)).toEqual(expected.slice(-30));
  expect(starts(await readTranscript(read, { entries: true, before: last.earlier }))).toEqual(expected.slice(0, -30));
});
