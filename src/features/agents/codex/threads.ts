import { type Entry, messageIdIn } from "../journal.js";
import type { Connection, Rpc, Thread, ThreadStatus } from "./connection.js";

/** Codex may follow one turn with another, for input that came as the first was ending. */
const DROP_GRACE_MS = 1000;

/** Follows the thread that is on the screen, and puts messages into it. */
export class Threads {
  private current?: { id: string; connection: Connection };
  private readonly statuses = new Map<string, ThreadStatus>();
  /** The message that has not appeared in a thread yet. Once submitted, it has its thread, and `joined` if a turn was running. */
  private unread?: { id: string; text: string; thread?: string; joined?: boolean };
  private dropTimer?: NodeJS.Timeout;

  constructor(private readonly writeEntry: (entry: Entry) => void) {}

  /** The terminal program started, resumed or forked `thread`. */
  opened(thread: Thread, connection: Connection): void {
    this.current = { id: thread.id, connection };
    this.writeEntry({ conversation: { id: thread.id, file: thread.path ?? "" } });
    this.changed(thread.id, thread.status);
  }

  notified({ method, params: { threadId, status, item } = {} }: Rpc): void {
    if (method === "thread/status/changed" && threadId && status) this.changed(threadId, status);
    if (method !== "item/completed" || item?.type !== "userMessage") return;
    const prompt = messageIdIn(item.content?.map(({ text }) => text).join("\n") ?? "");
    const awaited = prompt === this.unread?.id;
    if (awaited) this.unread = undefined;
    if (awaited || threadId === this.current?.id) this.writeEntry({ prompt });
  }

  take(text: string): void {
    this.unread = { id: messageIdIn(text), text };
    void this.submit();
  }

  private isActive(thread: string): boolean {
    return this.statuses.get(thread)?.type === "active";
  }

  private changed(thread: string, status: ThreadStatus): void {
    if (status.type === "active") this.statuses.set(thread, status);
    else this.statuses.delete(thread);
    if (!this.current) return;
    // A subagent's question is shown on the same screen.
    const asking = [...this.statuses.values()].some(({ activeFlags }) => activeFlags?.length);
    this.writeEntry({ state: asking ? "needs_input" : this.isActive(this.current.id) ? "running" : "idle" });
    if (thread === this.unread?.thread) this.expect(thread);
    else if (!this.isActive(this.current.id)) void this.submit();
  }

  /** Esc ends a turn, and Codex throws away the input that the turn had yet to read. */
  private expect(thread: string): void {
    const { unread } = this;
    clearTimeout(this.dropTimer);
    if (this.isActive(thread)) return;
    this.dropTimer = setTimeout(() => {
      if (!unread || this.unread !== unread) return;
      this.unread = undefined;
      // Only a message sent mid-turn is retried. One that began its own turn was rejected, by a hook say, and would be again.
      if (unread.joined) this.writeEntry({ dropped: unread.id });
    }, DROP_GRACE_MS);
  }

  private async submit(): Promise<void> {
    const { unread, current } = this;
    if (!unread || !current || unread.thread) return;
    unread.joined = this.isActive(current.id);
    unread.thread = current.id;
    const input = [{ type: "text", text: unread.text }];
    const { error } = await current.connection.call("turn/start", { threadId: current.id, input });
    if (!error) return;
    unread.thread = undefined;
    // A review or a compaction takes no input, so that waits for its end.
    if (this.isActive(current.id)) return;
    if (unread.joined) return this.submit();
    this.unread = undefined;
    this.writeEntry({ refused: { id: unread.id, reason: error.message.slice(0, 500) } });
  }
}
