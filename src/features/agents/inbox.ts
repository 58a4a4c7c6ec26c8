import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { parseIfWhole } from "./journal.js";

// An inbox is a Unix socket that takes one line of JSON for each message. The format is Claude Code's own; our Codex
// bridge and Pi extension read the same one, and take commands too.

interface Line {
  type: "user";
  message: { role: "user"; content: string };
}

export type Command = "interrupt" | "compact";

interface CommandLine {
  type: "command";
  command: Command;
}

/** Nothing, if no one listens. */
export async function reachInbox(path: string): Promise<Socket | undefined> {
  // A later error shows as a missing receipt.
  const socket = connect(path).on("error", () => {});
  return once(socket, "connect").then(
    () => socket.resume().unref(),
    () => undefined,
  );
}

export function inboxLine(content: string): string {
  const line: Line = { type: "user", message: { role: "user", content } };
  return `${JSON.stringify(line)}\n`;
}

export function commandLine(command: Command): string {
  const line: CommandLine = { type: "command", command };
  return `${JSON.stringify(line)}\n`;
}

export async function openInbox(
  path: string,
  take: (content: string) => void,
  obey: (command: Command) => void,
): Promise<Server> {
  rmSync(path, { force: true });
  const server = createServer(async (socket) => {
    const line = parseIfWhole<Line | CommandLine>(await text(socket).catch(() => ""));
    if (line?.type === "user") take(line.message.content);
    if (line?.type === "command") obey(line.command);
  });
  await once(server.listen(path), "listening");
  return server.unref();
}
