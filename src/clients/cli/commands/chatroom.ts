import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import type { ChatLine } from "../../../api/gen/rigmesh/v1/chat.js";
import { visible } from "../../../base/visible.js";
import { chatHistory, chatTopic, DEFAULT_HISTORY_LIMIT, postToChat, waitForChat } from "../../core/chat.js";
import { textFrom } from "../input.js";
import { note, output, paint, withProgress } from "../output.js";
import { hostOption, rig, sourceOption, verb, wholeNumber } from "../verb.js";

function roomVerb(chatroom: Command, name: string, description: string, examples: string[]) {
  return verb(chatroom, name, description, examples)
    .argument("<rig>", "the rig whose room it is")
    .addOption(hostOption("the linked host that the rig is on"));
}

/** The body is indented, so that no text can pass for another sender's line. */
function describe({ cursor, at, sender, kind, body }: ChatLine): string {
  const heading = `${paint("dim", `#${cursor} ${at}`)} ${paint("bold", sender)}${kind === "topic" ? " set the topic" : ""}`;
  return `${heading}\n${visible(body).trimEnd().replace(/^/gm, "  ")}`;
}

export function register(program: Command): void {
  const chatroom = program.command("chatroom").description("Use a rig's stored conversation, which wakes nobody");

  roomVerb(chatroom, "send", "Add a line to the room", ['rig chatroom send shop "The schema is frozen"'])
    // A line may well begin with a dash.
    .allowUnknownOption()
    .argument("[text]", "the text; - reads it from stdin")
    .option("--file <path>", "read the text from a file")
    .option("--id <id>", "your own id for the line, which makes a repeat harmless")
    .addOption(sourceOption())
    .action(async (room, text, options) => {
      const line = await postToChat(rig, room, (await textFrom(text, options.file, "message")) ?? "", options);
      output(options, line, () => `Posted #${line.cursor} to ${line.rig} as ${line.sender}.`);
    });

  roomVerb(chatroom, "history", "Print the last lines, oldest first", [
    "rig chatroom history shop",
    "rig chatroom history shop --after 1042 --host build-1",
  ])
    .option("--limit <n>", "how many", wholeNumber, DEFAULT_HISTORY_LIMIT)
    .option("--after <cursor>", "the first lines after this one", wholeNumber)
    .option("--before <cursor>", "only lines before this one", wholeNumber)
    .action(async (room, options) => {
      const { lines, cursor, more } = await chatHistory(rig, room, options);
      const onward = options.after === undefined ? `--before ${lines[0]?.cursor}` : `--after ${cursor}`;
      if (more && lines.length > 0) note(`There is more: use ${onward}.`);
      output(options, lines, () => lines.map(describe).join("\n") || "No lines.");
    });

  roomVerb(chatroom, "wait", "Wait for new lines, and print them", ["rig chatroom wait shop --after 1042 --timeout 60"])
    .option("--after <cursor>", "the last line you saw, so that none is missed (default: from now)", wholeNumber)
    .option("--timeout <seconds>", "give up after this long, with exit code 1", wholeNumber)
    .action(async (room, options) => {
      const waitMs = options.timeout && options.timeout * 1000;
      const { lines, cursor } = await withProgress("Waiting", waitForChat(rig, room, { ...options, waitMs }));
      if (lines.length === 0) {
        const message = `Nothing was said in ${room} within ${options.timeout} s.`;
        throw new RigError("timeout", message, `Wait again with --after ${cursor}.`, { cursor });
      }
      output(options, lines, () => lines.map(describe).join("\n"));
    });

  roomVerb(chatroom, "topic", "Show the room's topic, or set it", ['rig chatroom topic shop "Release 2.1"'])
    .argument("[text]", "the new topic")
    .addOption(sourceOption())
    .action(async (room, text, options) => {
      const line = await (text === undefined
        ? chatTopic(rig, room, options)
        : postToChat(rig, room, text, { ...options, topic: true }));
      output(options, line, () => (line ? describe(line) : "There is no topic yet."));
    });
}
