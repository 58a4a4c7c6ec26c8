import type { TerminalInput } from "../../api/gen/rigmesh/v1/terminals.js";

/** What to show, until the person detaches. Any other end is thrown as a `RigError`. */
export type Screen = AsyncIterable<Buffer>;

/** Keys and new sizes. The terminal closes when they end. */
export type Inputs = AsyncIterable<TerminalInput>;
