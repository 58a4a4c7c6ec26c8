import { attempt, RigError } from "../../api/errors.js";
import { ChatLine } from "../../api/gen/rigmesh/v1/chat.js";
import { checkHostId, splitTriple } from "../../api/names.js";
import { decode, encode } from "../../api/rpc.js";
import { checkSender } from "../../api/sender.js";
import { Waiters } from "../../base/waiters.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Outcome, RecordKind } from "../hosts/records.js";
import type { Layouts } from "../layouts/layouts.js";
import { type Chatrooms, type Draft, draftOf, readLines, toLine } from "./chatrooms.js";

/** One with a cursor is from the room's last host. The reply is the line as it was stored. */
const CHAT_LINE: RecordKind<ChatLine> = { name: "chat.line", codec: ChatLine, work: true };

/** How long a post waits for the home before it answers that it is queued. */
const POST_WAIT_MS = 2000;

/** Sends a room's lines to its new home, in the commit that gives the home away. */
export async function moveChatroom(tx: Transaction, mesh: Mesh, rig: string, host: string): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const { lines, next } = await readLines(tx.db, { rig, after, limit: 0 });
    for (const line of lines) mesh.report(tx, host, CHAT_LINE, line.id, line);
    after = next;
  }
}

/** Carries posts from a rig's other hosts to its home, through the outbox, so that they outlast its absence. */
export class RemotePosts {
  readonly #outcomes = new Waiters<Outcome>();

  constructor(
    private readonly store: Store,
    private readonly mesh: Mesh,
    private readonly layouts: Layouts,
    private readonly rooms: Chatrooms,
  ) {
    mesh.handlers.register(CHAT_LINE, {
      receive: (tx, peer, arrivals) =>
        this.#receive(
          tx,
          peer.id,
          arrivals.map(({ record }) => record),
        ),
      settle: async (tx, _home, settlements) =>
        tx.afterCommit(() => {
          for (const { subject, outcome } of settlements) this.#outcomes.notify(subject, outcome);
        }),
    });
  }

  async post(draft: Draft, home: string): Promise<ChatLine> {
    const { store, mesh } = this;
    const line = toLine({ at: store.clock.now(), ...draft });
    const watch = this.#outcomes.watch([line.id], POST_WAIT_MS);
    try {
      await store.write((tx) => {
        mesh.checkReady(home);
        mesh.report(tx, home, CHAT_LINE, line.id, line);
      });
      const [outcome] = (await mesh.link(home).reach(POST_WAIT_MS)) ? await watch.next() : [];
      if (outcome?.kind === "refused") throw outcome.error;
      return outcome?.kind === "accepted" ? decode(ChatLine, outcome.reply) : { ...line, queued: true };
    } finally {
      watch.close();
    }
  }

  async #receive(tx: Transaction, peerId: string, lines: ChatLine[]): Promise<Array<Buffer | RigError>> {
    const answers: Array<Buffer | RigError> = [];
    const here = new Map<number, Draft>();
    const layouts = new Map<string, Awaited<ReturnType<Layouts["read"]>>>();
    for (const [index, line] of lines.entries()) {
      if (!layouts.has(line.rig)) layouts.set(line.rig, await this.layouts.read(tx, line.rig));
      const { home = "", hosts = [] } = layouts.get(line.rig) ?? {};
      const draft = attempt(() => this.#admit(line, peerId, hosts));
      answers.push(draft instanceof RigError ? draft : encode(ChatLine, { ...line, queued: true }));
      if (draft instanceof RigError) continue;
      // The home has moved on, and its sender has yet to hear.
      if (home !== this.layouts.self) this.mesh.report(tx, home, CHAT_LINE, line.id, line);
      else here.set(index, draft);
    }
    const places = [...here.keys()];
    for (const [at, stored] of (await this.rooms.append(tx, [...here.values()])).entries())
      answers[places[at] ?? 0] = stored instanceof RigError ? stored : encode(ChatLine, stored);
    return answers;
  }

  /** A host that was the home passes on lines that are not its own, so the rig's hosts vouch for each other. */
  #admit({ id, rig, body, kind, sender, at, cursor }: ChatLine, peerId: string, hosts: string[]): Draft {
    if (!hosts.includes(peerId))
      throw new RigError("rig_not_found", `${this.layouts.self} shares no such rig with ${peerId}.`, "See `rig ps`.");
    const { seat, host = "" } = splitTriple(sender);
    const draft = draftOf({ id, rig, body, topic: kind === "topic" }, checkSender({ seat, host }, checkHostId(host)));
    return { ...draft, at: Date.parse(at) || undefined, cursor: cursor || undefined };
  }
}
