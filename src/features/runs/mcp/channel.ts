import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { RigError } from "../../../api/errors.js";

/** The way to one server. */
export interface Channel {
  transport: Transport;
  /** Resolves once nothing of it is left. `politely` first gives the server a moment to end the session itself. */
  end(politely: boolean): Promise<void>;
}

export interface ChannelEvents {
  /** Whole lines of a program's stderr. */
  said(text: string): void;
  /** The channel can carry nothing more. `why` completes "The server …", or is the error to give instead. */
  lost(why: string | RigError): void;
}

export const POLITE_MS = 500;
