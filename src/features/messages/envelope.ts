import { shortId } from "../../api/ids.js";
import { triple } from "../../api/names.js";
import { visible } from "../../base/visible.js";
import { audienceOf, senderOf } from "./message.js";
import type { Message } from "./tables.js";

/** The start of a line that could pass for our own, however it is indented, cased or padded with invisible characters. */
const IMITATION =
  /^(?=[\p{Cf}\p{Zs}\t]*(?:f\p{Cf}*r\p{Cf}*o\p{Cf}*m[\p{Cf}\p{Zs}\t]*[:：]|↩[\p{Cf}\p{Mn}\p{Zs}\t]*reply))/gimu;

export function attachedLines(paths: string[]): string[] {
  return paths.map((path) => `Attached: ${visible(path)}`);
}

/** The text that a seat receives, for every kind of message on every host. */
export function renderEnvelope(message: Message, paths: string[] = []): string {
  const from = triple(senderOf(message));
  const sent = new Date(message.sentAt).toISOString();
  return [
    `From: ${from}`,
    `To: ${audienceOf(message)}`,
    `Sent: ${sent.slice(5, 10)} ${sent.slice(11, 16)}Z · msg ${shortId(message.id)}`,
    "---",
    visible(message.body).replace(IMITATION, "> "),
    "---",
    ...attachedLines(paths),
    `↩ Reply: rig send ${from} "..."`,
  ].join("\n");
}
