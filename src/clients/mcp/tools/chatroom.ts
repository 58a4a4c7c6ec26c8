import * as z from "zod/v4";
import { SEAT_NAME_VARIABLE } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import { parseSeat } from "../../../api/names.js";
import { chatHistory, chatTopic, postToChat, waitForChat } from "../../core/chat.js";
import type { Client } from "../../core/client.js";
import { count, host, type Tool, text, tool, waitSeconds } from "../tool.js";

const rig = text("Whose room (default: your own rig's)").optional();
const cursor = z.int().min(0).optional();

function roomOf(client: Client, named: string | undefined): string {
  const room = named ?? parseSeat(client.env[SEAT_NAME_VARIABLE] ?? "").rig;
  if (room) return room;
  throw new RigError("not_in_a_seat", "This is not a seat, so it has no rig of its own.", "Give `rig`.");
}

export const chatroomTools: Tool[] = [
  tool({
    name: "rig_chatroom_send",
    description:
      "Post to a rig's stored conversation. It wakes nobody, so use it for decisions and news that can wait.",
    effect: "writes",
    input: { text: text("What to say"), rig, host },
    run: async ({ text, rig, host }, { client }) => {
      const { body: _echo, ...posted } = await postToChat(client, roomOf(client, rig), text, { host });
      return posted;
    },
  }),
  tool({
    name: "rig_chatroom_history",
    description: "Read the last lines of a rig's conversation, oldest first, with a cursor to go on from.",
    effect: "reads",
    input: {
      after: cursor.describe("The first lines after this cursor"),
      before: cursor.describe("Only lines before this cursor"),
      limit: count("How many (default: 50)", 1000),
      rig,
      host,
    },
    run: ({ rig, ...options }, { client }) => chatHistory(client, roomOf(client, rig), options),
  }),
  tool({
    name: "rig_chatroom_wait",
    description: "Wait for new lines in a rig's conversation. Returns none if the time runs out.",
    effect: "reads",
    input: {
      after: cursor.describe("The cursor of your last read, so that no line is missed (default: from now)"),
      wait_seconds: waitSeconds.default(30),
      rig,
      host,
    },
    run: ({ rig, wait_seconds, ...options }, { client, signal }) =>
      waitForChat(client, roomOf(client, rig), { ...options, waitMs: Math.round(wait_seconds * 1000), signal }),
  }),
  tool({
    name: "rig_chatroom_topic",
    description: "Read the topic of a rig's conversation or, with `text`, set it.",
    effect: "writes",
    input: { text: text("The new topic").optional(), rig, host },
    run: ({ text, rig, host }, { client }) =>
      text === undefined
        ? chatTopic(client, roomOf(client, rig), { host })
        : postToChat(client, roomOf(client, rig), text, { host, topic: true }),
  }),
];
