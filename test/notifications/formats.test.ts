import fc from "fast-check";
import { expect, test } from "vitest";
import { buttonText, readButton } from "../../src/features/notifications/buttons.js";
import { destinationOf } from "../../src/features/notifications/destination.js";
import { FORMATS } from "../../src/features/notifications/formats.js";
import { remark, withLink, word } from "../../src/features/notifications/notice.js";
import { MOST_SINGLY, nextSend } from "../../src/features/notifications/pacing.js";

const destination = { url: "http://user:secret-word@127.0.0.1:1/topic?auth=secret-token", buttonKey: "key" };
const choices = ["allow", "always", "deny"].map((id) => ({ id, label: id, needsText: false }));
const asking = (detail) => ({ ...remark("seat.asking", "a", "asks", 0), subject: "dev-a@b", detail, choices });
const post = (format, detail, page) => FORMATS[format](withLink(asking(detail), page), destination, true).json;

const PIECES = [
  "@channel",
  "@everyone",
  "<!here>",
  "<@U1>",
  "&",
  "`",
  "```",
  "\n",
  '"',
  "\0",
  "\ud83d",
  "😀",
  "é",
  "a",
];
const text = fc
  .tuple(fc.array(fc.constantFrom(...PIECES), { minLength: 1 }), fc.constantFrom(1, 3, 40, 3000))
  .map(([pieces, times]) => pieces.join("").repeat(times));

test("Slack gets text within its limit, with no control sequence or mention", () => {
  fc.assert(
    fc.property(text, (detail) => {
      const { text, mrkdwn } = post("slack", detail);
      expect([mrkdwn, text.length <= 4000, text.isWellFormed()]).toEqual([false, true, true]);
      expect(text).not.toMatch(/[<>]|&(?!amp;|lt;|gt;)|@(channel|everyone)\b/);
    }),
  );
});

test("a link to the page is whole, and within each limit, however long the text", () => {
  const page = `https://box.example.com/${"a".repeat(175)}/`;
  const link = `${page}#/alert?host=a&id=seat.asking-0`;
  fc.assert(
    fc.property(text, (detail) => {
      const [slack, discord] = [post("slack", detail, page).text, post("discord", detail, page).content];
      expect([slack.length <= 4000, slack.split("\n").at(-1)]).toEqual([true, link.replace("&", "&amp;")]);
      expect([discord.length <= 2000, discord.split("```")[2]]).toEqual([true, `\n${link}`]);
      expect(post("ntfy", detail, page).click).toBe(link);
    }),
  );
});

test("Discord gets one code block within its limit, and may mention nobody", () => {
  fc.assert(
    fc.property(text, (detail) => {
      const { content, allowed_mentions } = post("discord", detail);
      expect([allowed_mentions, content.length <= 2000, content.isWellFormed()]).toEqual([{ parse: [] }, true, true]);
      expect(content.split("```")).toEqual(["", expect.stringContaining("rig answer"), ""]);
    }),
  );
});

test("ntfy gets a message that fits a push, whose Allow button means that nothing was cut", () => {
  fc.assert(
    fc.property(text, (detail) => {
      const json = post("ntfy", detail);
      const pushed = JSON.stringify(json).replace(/[&<>]/g, "\\u0000");
      expect(Buffer.byteLength(pushed)).toBeLessThan(3500);
      expect(pushed).not.toContain("secret-");
      const labels = json.actions.map(({ label }) => label);
      expect(labels).toEqual(/cut short|too long/.test(json.message) ? ["deny"] : ["allow", "always", "deny"]);
    }),
  );
  expect(post("ntfy", `ls${"\n".repeat(30)}rm -rf ~`).actions).toHaveLength(1);
});

test("a button is read back, and no longer once any character has changed", () => {
  const tap = { host: "build-1", alertId: "ab12-0000000", choice: "allow" };
  const signed = buttonText("key", tap);
  expect([readButton("key", signed), readButton("another", signed), readButton("key", "")]).toEqual([
    tap,
    undefined,
    undefined,
  ]);
  for (let at = 0; at < signed.length; at++)
    expect(readButton("key", `${signed.slice(0, at)}~${signed.slice(at + 1)}`)).toBeUndefined();
});

test("the format follows from a known service's name", () => {
  const formatOf = (server) => destinationOf({ url: `https://${server}/a` }, "/").format;
  expect(["hooks.slack.com", "discord.com", "ntfy.example.com", "notdiscord.com"].map(formatOf)).toEqual([
    "slack",
    "discord",
    "ntfy",
    "json",
  ]);
});

test("however alerts fall due, each is sent within 40 s, and no minute has more than a dozen requests", () => {
  const gaps = fc.array(fc.constantFrom(0, 10, 500, 2100, 3000, 11_000, 70_000), {
    minLength: 1,
    maxLength: 200,
    size: "max",
  });
  fc.assert(
    fc.property(gaps, fc.constantFrom(0, 30_000), (gaps, afterMs) => {
      const unsent = [];
      for (const gap of gaps) unsent.push((unsent.at(-1) ?? afterMs) + gap);
      const [sent, requests] = [[], []];
      for (let now = 0; unsent.length > 0; ) {
        const known = unsent.filter((dueAt) => dueAt - afterMs <= now);
        const lately = sent.filter((at) => at > now - 60_000).slice(0, MOST_SINGLY + 1);
        const { at, burst } = nextSend(known, lately, now);
        if (at > now) {
          now = Math.min(at, (unsent[known.length] ?? Number.POSITIVE_INFINITY) - afterMs);
          continue;
        }
        expect(now - unsent[0]).toBeLessThanOrEqual(40_000);
        sent.unshift(...unsent.splice(0, burst ? known.filter((dueAt) => dueAt <= now).length : 1).map(() => now));
        requests.push(now);
        expect(requests.filter((at) => at > now - 60_000).length).toBeLessThanOrEqual(12);
      }
    }),
  );
});

test("a notification has its summary once, and near its start", () => {
  const body = (summary, detail) => word({ ...remark("item.question", "a", summary, 0), detail }).body;
  expect(body("Commas?", "Add an export\nCommas?")).toBe("Add an export\nCommas?");
  expect(body("Which? - a - b", "Which?\n- a\n- b")).toBe("Which?\n- a\n- b");
  expect(body("Export", "Commas?")).toBe("Export\nCommas?");
  expect(body("It failed.", `${"log\n".repeat(1000)}It failed.`)).toMatch(/^It failed\.\nlog/);
});
