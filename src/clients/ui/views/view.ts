import type { CallOptions, NodeClient } from "../../../api/client/node-client.js";
import type { Event } from "../../../api/gen/rigmesh/v1/events.js";
import type { Params, Views } from "../protocol.js";

export interface Asking {
  client: NodeClient;
  params: Params;
  options: CallOptions;
}

export interface View<Value> {
  read(asking: Asking, last: Value | undefined): Promise<Value>;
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
