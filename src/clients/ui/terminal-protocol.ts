import type { ErrorJson } from "../../api/errors.js";

/** One event of a terminal's stream. The first has the `id`, the last `detached` or `failure`, and a heartbeat nothing. */
export interface TerminalEvent {
  id?: string;
  /** What to show, in base64. */
  data?: string;
  detached?: true;
  failure?: ErrorJson;
}
