import { mkdirSync, watch } from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { and, between, desc, eq, gt, notLike, sql } from "drizzle-orm";
import { attempt, RigError } from "../../api/errors.js";
import { shortId } from "../../api/ids.js";
import { LIMITS } from "../../api/limits.js";
import { OPERATOR } from "../../api/names.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { sha256 } from "../../base/secrets.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { parseIfWhole } from "../agents/journal.js";
import { type PlainReply, replyFolder } from "../seats/runtimes/asking/replies.js";
import { loadMessages, newMessage, senderOf } from "./message.js";
import type { MessageStore } from "./message-store.js";
import { type Message, messages } from "./tables.js";

const ID_PREFIX = "reply-";
const CUT = "\n… The rest is in `rig transcript`.";
/** A character takes up to three bytes. */
const LONGEST = Math.floor(LIMITS.bodyBytes / 3) - CUT.length;

function isReply(reply: Partial<PlainReply> | undefined): reply is PlainReply {
  const texts = [reply?.id, reply?.seat, reply?.text];
  return (
    texts.every((text) => typeof text === "string") && [reply?.beganAt, reply?.endedAt].every(Number.isSafeInteger)
  );
}

/** The person's message that began the turn. */
async function findOpener(tx: Transaction, self: string, { seat, id }: PlainReply): Promise<Message | undefined> {
  const [found] = await tx.db
    .select()
    .from(messages)
    .where(
      and(
        and(eq(messages.seat, seat), eq(messages.host, self)),
        and(eq(messages.senderSeat, OPERATOR), eq(messages.kind, "message")),
        sql`stage <> 'due' and (id = ${id} or left(id, 8) = ${id})`,
      ),
    )
    .orderBy(desc(messages.seq))
    .limit(1);
  return found && shortId(found.id) === id ? found : undefined;
}

async function wroteBack(tx: Transaction, opener: Message, { beganAt, endedAt }: PlainReply): Promise<boolean> {
  const sent = await tx.db
    .select({ key: messages.key })
    .from(messages)
    .where(
      and(
        and(eq(messages.seat, OPERATOR), gt(messages.seq, opener.seq), eq(messages.host, opener.senderHost)),
        and(eq(messages.senderSeat, opener.seat), eq(messages.senderHost, opener.host), eq(messages.kind, "message")),
        and(between(messages.sentAt, beganAt, endedAt), notLike(messages.id, `${ID_PREFIX}%`)),
      ),
    )
    .limit(1);
  return sent.length > 0;
}

/** The reply's id comes from the message that it answers, so a crash before its file is removed sends no second one. */
async function sendReply(tx: Transaction, messageStore: MessageStore, reply: PlainReply): Promise<unknown> {
  const opener = await findOpener(tx, messageStore.self, reply);
  if (!opener || (await wroteBack(tx, opener, reply))) return undefined;
  const { seat, text } = reply;
  const body = text.length > LONGEST ? text.slice(0, LONGEST).toWellFormed() + CUT : text;
  const id = ID_PREFIX + sha256(opener.key).slice(0, 12);
  const sender = { seat, host: messageStore.self };
  const message = newMessage({ id, kind: "message", sender, to: senderOf(opener), body }, tx.seq(), tx.now);
  if ((await loadMessages(tx.db, [message.key])).size > 0) return undefined;
  return attempt(() => messageStore.place(tx, message));
}

/** Sends a person the text that ended a turn which they began, unless the agent wrote to them itself. Gives its stop. */
export function sendPlainReplies(
  home: string,
  store: Store,
  messageStore: MessageStore,
  log: Log,
): () => Promise<void> {
  const folder = replyFolder(home);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const loop = new Loop("plain replies", log, async () => {
    for (const name of (await readdir(folder)).filter((file) => file.endsWith(".json")).sort()) {
      const reply = parseIfWhole<Partial<PlainReply>>(await readFile(join(folder, name), "utf8"));
      const sent = isReply(reply) && (await store.write((tx) => sendReply(tx, messageStore, reply)));
      if (sent instanceof RigError) log.warn({ err: sent, seat: reply?.seat }, "a reply could not be sent");
      await rm(join(folder, name), { force: true });
    }
  });
  const watcher = watch(folder, { persistent: false }, () => loop.wake());
  watcher.on("error", (err) => log.warn({ err }, "replies are no longer watched for"));
  loop.wake();
  return () => {
    watcher.close();
    return loop.stop();
  };
}
