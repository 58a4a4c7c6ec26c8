import { Stored } from "./stored.js";

/** Work whose outcome comes later, perhaps from another host. */
export interface Awaited {
  /** The host that it was sent from. */
  host: string | undefined;
  /** An item's id, or a message's with its origin. */
  id: string;
  wanted: "arrival" | "cancellation";
  /** Such as "Your message to dev-main@shop". */
  what: string;
}

export interface Notice {
  id: string;
  tone: "good" | "plain" | "busy" | "warn" | "bad";
  message: string;
  hint?: string | undefined;
  /** What had been typed. */
  text?: string | undefined;
  awaited?: Awaited | undefined;
}

/** Outcomes that are not shown beside their control. */
export const notices = new Stored<Notice[]>("notices", []);

/** Whether a notice of this tone leaves by itself. */
export function passes(tone: Notice["tone"]): boolean {
  return tone === "good" || tone === "plain";
}

export function randomHex(bytes: number): string {
  return [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Adds a notice, or replaces the one with its id. */
export function notify(given: Omit<Notice, "id"> & { id?: string }): void {
  const notice = { id: randomHex(8), ...given };
  const others = notices.value.filter(({ id, tone }) => id !== notice.id && !passes(tone));
  notices.set([...others, notice]);
}

export function dismiss(id: string): void {
  notices.set(notices.value.filter((notice) => notice.id !== id));
}
