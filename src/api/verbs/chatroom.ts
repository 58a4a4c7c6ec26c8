import { setTimeout as sleep } from "node:timers/promises";
import { visible } from "../../base/visible.js";
import { isOutage, RECONNECT_MS } from "../client/events.js";
import { collectPages } from "../client/pages.js";
import { SEAT_NAME_VARIABLE } from "../environment.js";
import { RigError } from "../errors.js";
import { content, integer, limit, no, onHost, required, seconds, source, text, withDefault } from "../fields.js";
import type { ChatLine } from "../gen/rigmesh/v1/chat.js";
import { mintMessageId } from "../ids.js";
import { parseSeat } from "../names.js";
import type { Printer } from "../printer.js";
import { ChatRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { ownId, TOOL_WAIT_SECONDS } from "./common.js";

const PAGE_LINES = 50;
const POLL_MS = 60_000;
const NO_CHAT = no("The page does not show chatrooms.");

export interface Chat {
  /** Oldest first. */
  lines: ChatLine[];
  /** Read or wait `after` this, and no line is missed or seen twice. */
  cursor: number;
  /** Whether the limit left lines out: later ones with `after`, otherwise earlier ones. */
  more: boolean;
}

function ownRig(): string {
  const { rig } = parseSeat(process.env[SEAT_NAME_VARIABLE] ?? "");
  if (rig) return rig;
  throw new RigError("not_in_a_seat", "This is not a seat, so it has no rig of its own.", "Give `rig`.");
}

const room = {
  rig: required(text("the rig whose room it is", { tool: { help: "Default: yours", default: ownRig } })),
  host: onHost("the linked host that the rig is on"),
};

const cursor = (name: string, help: string, tool: string) =>
  integer(help, { cli: `--${name} <cursor>`, tool, max: Number.MAX_SAFE_INTEGER });

/** Each body is indented, so that no text can pass for another sender's line. */
function linesText(lines: ChatLine[], { paint }: Printer): string {
  const line = ({ cursor, at, sender, kind, body }: ChatLine): string => {
    const heading = `${paint("dim", `#${cursor} ${at}`)} ${paint("bold", sender)}${kind === "topic" ? " set the topic" : ""}`;
    return `${heading}\n${visible(body).trimEnd().replace(/^/gm, "  ")}`;
  };
  return lines.map(line).join("\n");
}

const send = verb({
  rpc: ChatRpc.post,
  access: "peer",
  effect: "writes",
  summary: "Add a line to the room",
  input: {
    ...room,
    text: required(content("message", "the text", { cli: "[text]", fileFlag: "--file", tool: "" })),
    id: { ...ownId("line"), tool: no("The tool repeats a lost call itself.") },
    source,
  },
  args: ["rig", "text"],
  run: ({ id = mintMessageId(), rig, text }, { call }) => call({ id, rig, body: text }),
  tool: {
    description: "Post to a rig's stored conversation. It wakes nobody, so use it for news that can wait.",
    answer: ({ body: _echo, ...posted }) => posted,
  },
  command: {
    examples: ['rig chatroom send shop "The schema is frozen"'],
    text: ({ queued, cursor, rig, sender }) =>
      queued ? `Queued: it is posted when the home of ${rig} is back.` : `Posted #${cursor} to ${rig} as ${sender}.`,
  },
  page: NO_CHAT,
});

const history = verb({
  rpc: ChatRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Print the last lines, oldest first",
  input: {
    ...room,
    limit: withDefault(PAGE_LINES, limit("how many", { help: "", max: 1000 })),
    after: cursor("after", "the first lines after this one", "A cursor"),
    before: cursor("before", "only lines before this one", ""),
  },
  args: ["rig"],
  run: async ({ rig, after, before, limit }, { call }): Promise<Chat> => {
    const { entries, more } = await collectPages(limit, async (page) => {
      const moved = page.cursor && { [after === undefined ? "before" : "after"]: Number(page.cursor) };
      const { lines, next } = await call({ rig, after, before, ...moved, limit: page.limit });
      return { entries: lines, next: next?.toString() };
    });
    const lines = after === undefined ? entries.reverse() : entries;
    return { lines, cursor: lines.at(-1)?.cursor ?? after ?? 0, more };
  },
  tool: { description: "Read the last lines of a rig's conversation." },
  command: {
    examples: ["rig chatroom history shop", "rig chatroom history shop --after 1042 --host build-1"],
    notes: ({ lines: [first], cursor, more }, { after }) =>
      more && first
        ? [`There is more: use ${after === undefined ? `--before ${first.cursor}` : `--after ${cursor}`}.`]
        : [],
    json: ({ lines }) => lines,
    text: ({ lines }, print) => linesText(lines, print) || "No lines.",
  },
});

const wait = verb({
  rpc: ChatRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Wait for new lines, and print them",
  input: {
    ...room,
    after: cursor(
      "after",
      "the last line you saw, so that none is missed (default: from now)",
      "Your last cursor (default: now)",
    ),
    waitSeconds: seconds("give up after this long, with exit code 1", {
      cli: "--timeout <seconds>",
      tool: { help: "", default: 30, max: TOOL_WAIT_SECONDS },
    }),
  },
  args: ["rig"],
  // It waits on through a restart of the node or a lost link.
  run: async ({ rig, after, waitSeconds = Number.POSITIVE_INFINITY }, { call, client, options }): Promise<Chat> => {
    const deadline = performance.now() + waitSeconds * 1000;
    const present = await history.perform(client, { rig, after, limit: after === undefined ? 1 : PAGE_LINES }, options);
    if (after !== undefined && present.lines.length > 0) return present;
    while (performance.now() < deadline) {
      try {
        const waitMs = Math.ceil(Math.max(0, Math.min(deadline - performance.now(), POLL_MS)));
        const { lines, next } = await call({ rig, after: present.cursor, limit: PAGE_LINES, waitMs }, { start: false });
        const last = lines.at(-1);
        if (last) return { lines, cursor: last.cursor, more: next !== undefined };
      } catch (error) {
        // Running out of time in an outage is not the same as a quiet room.
        if (!isOutage(error) || performance.now() + RECONNECT_MS >= deadline) throw error;
        await sleep(RECONNECT_MS);
      }
    }
    return { lines: [], cursor: present.cursor, more: false };
  },
  tool: { description: "Wait for new lines in a rig's conversation." },
  command: {
    examples: ["rig chatroom wait shop --after 1042 --timeout 60"],
    progress: "Waiting",
    failure: ({ lines, cursor }, { rig, waitSeconds }) => {
      if (lines.length > 0) return undefined;
      const message = `Nothing was said in ${rig} within ${waitSeconds} s.`;
      return new RigError("timeout", message, `Wait again with --after ${cursor}.`, { cursor });
    },
    json: ({ lines }) => lines,
    text: ({ lines }, print) => linesText(lines, print),
  },
});

const topic = verb({
  rpc: ChatRpc.topic,
  access: "peer",
  effect: "writes",
  summary: "Show the room's topic, or set it",
  input: { ...room, text: text("the new topic", { tool: "" }), source },
  args: ["rig", "text"],
  run: async ({ rig, text }, { call, client, options }) =>
    text === undefined
      ? (await call({ rig })).line
      : client.call(ChatRpc.post, { id: mintMessageId(), rig, body: text, topic: true }, options),
  tool: { description: "Read a conversation's topic or, with `text`, set it." },
  command: {
    examples: ['rig chatroom topic shop "Release 2.1"'],
    text: (line, print) => (line ? linesText([line], print) : "There is no topic yet."),
  },
  page: NO_CHAT,
});

export const chatroom = group("Use a rig's stored conversation, which wakes nobody", { send, history, wait, topic });
