import type { Caller } from "../../api/caller.js";
import { attempt, RigError } from "../../api/errors.js";
import type { BroadcastRequest, Receipt, SendRequest } from "../../api/gen/rigmesh/v1/messages.js";
import { isMintedMessageId, mintMessageId } from "../../api/ids.js";
import { checkSize } from "../../api/limits.js";
import { checkId, checkNameLength } from "../../api/names.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import { HOLD_REASONS } from "../seats/runtimes/typed-channel.js";
import type { LoopGuard } from "./loop-guard.js";
import { type Draft, loadMessages, loadParts, messageKey, newMessage, receiptOf, sameContent } from "./message.js";
import { FETCHING, isFinal, type MessageStore, type Placed } from "./message-store.js";
import { type Message, messages } from "./tables.js";

interface Submission {
  draft: Draft;
  hold: string | undefined;
}

interface WaitOptions {
  waitMs: number;
  verify: boolean;
}

/** What a message must pass on its sender's host, and again on any host that receives it. */
export function checkDraft({ id, body, scope, kind, files }: Draft): void {
  checkId(id);
  checkSize("message", body);
  for (const name of [scope?.rig, scope?.pod]) checkNameLength("name", name ?? "");
  if (kind === "raw" && files)
    throw new RigError("invalid_argument", "Raw text has no envelope to name its attachments in.", "Drop --raw.");
  if (kind !== "raw" && body.trim() === "") {
    throw new RigError("invalid_argument", "The message is empty.", "Give its text, or `-` to read it from stdin.");
  }
}

export function idReuse(id: string): RigError {
  return new RigError("message_id_reuse", `The id ${id} belongs to a different message.`, "Use a new --id, or none.");
}

/** Messages and broadcasts from callers on this host. */
export class MessageSender {
  readonly #submit: (submission: Submission) => Promise<Placed>;

  constructor(
    private readonly store: Store,
    private readonly messageStore: MessageStore,
    private readonly guard: LoopGuard,
  ) {
    this.#submit = store.operation((tx, submissions: Submission[]) => this.#store(tx, submissions));
  }

  async send(request: SendRequest, caller: Caller, signal: () => AbortSignal): Promise<Receipt> {
    const { mesh } = this.messageStore;
    const to = mesh.locate(request.target, "allowed");
    const draft: Draft = {
      id: request.id || mintMessageId(),
      kind: request.raw ? "raw" : "message",
      sender: caller,
      to,
      body: request.body,
      files: checkFiles(request.files),
    };
    const { message } = await this.#post(draft, caller, request, signal);
    return { ...receiptOf(message), namesakes: mesh.namesakes(request.target) };
  }

  async broadcast(request: BroadcastRequest, caller: Caller, signal: () => AbortSignal): Promise<Receipt[]> {
    const { rig, pod, body } = request;
    const id = request.id || mintMessageId();
    const layout =
      rig === undefined || request.host !== undefined ? undefined : this.messageStore.seats.layouts.get(rig);
    const hosts = new Set(layout?.seats.flatMap((seat) => ((pod ?? seat.pod) === seat.pod ? seat.host : [])));
    if (hosts.size > 0) {
      const toEach = [...hosts].map((host) =>
        this.broadcast({ ...request, id: `${id}.${host}`, host }, caller, signal),
      );
      return (await Promise.all(toEach)).flat();
    }
    const to = { seat: "", host: this.messageStore.mesh.resolve(request.host ?? this.messageStore.self) };
    const { message, parts } = await this.#post(
      { id, kind: "broadcast", sender: caller, to, scope: { rig, pod }, body, files: checkFiles(request.files) },
      caller,
      request,
      signal,
    );
    return (message.parts === null ? [message] : parts).map(receiptOf);
  }

  async #post(draft: Draft, caller: Caller, wait: WaitOptions, signal: () => AbortSignal): Promise<Placed> {
    checkDraft(draft);
    this.messageStore.attachments.checkTaken(draft.files);
    const { chain, hold } = this.guard.admit(caller);
    const submission = { draft: { ...draft, chain }, hold };
    if (wait.waitMs === 0) return this.#submit(submission);
    const placed = await this.#follow(submission, wait, signal());
    if (placed.message.failure !== null) throw RigError.parse(placed.message.failure);
    return placed;
  }

  /** Stores the message, then waits until its fate is known or the time is up. */
  async #follow(submission: Submission, { waitMs, verify }: WaitOptions, signal: AbortSignal): Promise<Placed> {
    const { mesh, watchers, self } = this.messageStore;
    const key = messageKey(submission.draft.id, self);
    // A seat that is starting, or waits for small files, is likely to be ready within the wait.
    const settled = ({ status, reason }: Message): boolean =>
      isFinal(status) || (!verify && reason !== null && reason !== HOLD_REASONS.starting && reason !== FETCHING);
    const deadline = performance.now() + waitMs;
    const watch = watchers.watch([key], waitMs, signal);
    try {
      const placed = await this.#submit(submission);
      let { message } = placed;
      const parts = new Map(placed.parts.map((part) => [part.key, part]));
      const reachable =
        message.stage !== "away" || verify || (await mesh.link(message.host).reach(deadline - performance.now()));
      while (reachable) {
        if (settled(message) && [...parts.values()].every(settled)) return { message, parts: [...parts.values()] };
        const news = await watch.next();
        if (news.length === 0) break;
        for (const changed of news) {
          if (changed.key === key) message = changed;
          else parts.set(changed.key, changed);
        }
      }
    } finally {
      watch.close();
    }
    // A commit in progress may have seen our watch and so sent no notice of a refusal. Reading in a write waits for it.
    return this.store.write(async (tx) => {
      const message = (await loadMessages(tx.db, [key])).get(key);
      if (!message) throw new Error(`the message ${key} has vanished`);
      return { message, parts: await loadParts(tx.db, message) };
    });
  }

  async #store(tx: Transaction, submissions: Submission[]): Promise<Array<Placed | RigError>> {
    const { messageStore } = this;
    const wanted = submissions.map(({ draft, hold }) => ({ message: newMessage(draft, tx.seq(), tx.now), hold }));
    // One that would be refused is looked for, since it may be the repeat of one that was not.
    const isAssumedNew = (message: Message): boolean =>
      tx.mayAssumeNew &&
      isMintedMessageId(message.id) &&
      !(attempt(() => messageStore.check(message)) instanceof RigError);
    const stored = await loadMessages(
      tx.db,
      wanted.flatMap(({ message }) => (isAssumedNew(message) ? [] : message.key)),
    );
    const results: Array<Placed | RigError> = [];
    for (const { message, hold } of wanted) {
      const earlier = stored.get(message.key);
      // A refused message went nowhere, so its id is free for a corrected one.
      if (earlier && earlier.failure === null) {
        results.push(
          sameContent(earlier, message)
            ? { message: earlier, parts: await loadParts(tx.db, earlier) }
            : idReuse(message.id),
        );
        continue;
      }
      const placed = attempt(() => {
        if (earlier) {
          // The refused one stays if this one is refused too.
          messageStore.check(message);
          tx.delete(messages, earlier.key);
        }
        return hold ? messageStore.park(tx, message, hold) : messageStore.place(tx, message);
      });
      results.push(placed);
      if (placed instanceof RigError) continue;
      stored.set(message.key, placed.message);
    }
    return results;
  }
}
