import type { QueueItem } from "../../../api/client/items.js";
import type { CallOptions, NodeClient } from "../../../api/client/node-client.js";
import { RigError } from "../../../api/errors.js";
import type { Event } from "../../../api/gen/rigmesh/v1/events.js";
import type { ItemLine, Params, Views } from "../protocol.js";

export interface ViewRequest {
  client: NodeClient;
  params: Params;
  options: CallOptions;
}

export interface View<Value> {
  read(request: ViewRequest, last: Value | undefined): Promise<Value>;
  /** Whether an event of its host may have changed it. A view without this waits for a change inside `read`. */
  touchedBy?(event: Event, params: Params): boolean;
  /** Events of every host count, not only of its own. */
  anyHost?: boolean;
  /** For a view that can change with no event to say so: how soon to read it again. */
  againMs?(value: Value, params: Params): number | undefined;
}

export type ViewsNamed<Names extends keyof Views> = { [Name in Names]: View<Views[Name]> };

/** How long a long poll waits. */
export const WAIT_MS = 30_000;

export function isOf({ kind }: Event, ...prefixes: string[]): boolean {
  return prefixes.some((prefix) => kind.startsWith(prefix));
}

const TITLE_LENGTH = 200;

export function lineOf(item: QueueItem): ItemLine {
  const { qitemId, host, state, priority, sourceSession, destinationSession, tsCreated, tsUpdated } = item;
  const title = (item.summary ?? item.body).slice(0, TITLE_LENGTH);
  const dueAt = state === "in-progress" ? item.closureRequiredAt : undefined;
  return { qitemId, host, state, priority, sourceSession, destinationSession, tsCreated, tsUpdated, title, dueAt };
}

/** A frozen host must not hold up an item that lives elsewhere. */
const ANSWER_TIMEOUT_MS = 2000;

/** Reads an item or a merge on the host of `options` or, if that gives no answer, from this host's copy. */
export async function orOurCopy<T>(options: CallOptions, read: (via: CallOptions) => Promise<T>): Promise<T> {
  if (options.host === undefined) return read(options);
  return read({ ...options, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) }).catch((error) =>
    read({ ...options, host: undefined }).catch(() => {
      if (RigError.from(error).code !== "canceled") throw error;
      throw new RigError("host_unreachable", `${options.host} does not answer.`, "This is tried again by itself.");
    }),
  );
}
