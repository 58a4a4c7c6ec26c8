import type { Transport } from "@modelcontextprotocol/client";
import { checkNesting } from "../../api/data.js";
import { attempt, RigError } from "../../api/errors.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { quoteLongNumbers } from "../../base/json.js";

/** Carries messages to one server. The SDK parses and prints them natively, so inside it long numbers are quoted. */
export interface Channel {
  /** The SDK closes a transport whose handshake fails, so each handshake takes a new one. */
  newTransport(): Transport;
  /** Resolves once nothing of it is left. `graceful` first gives the server a moment to end the session itself. */
  end(graceful: boolean): Promise<void>;
}

export interface ChannelEvents {
  /** Whole lines of a program's stderr. */
  stderr(text: string): void;
  /** The channel can carry nothing more. `why` completes "The server …", or is the error to give instead. */
  lost(why: string | RigError): void;
}

export const GRACE_MS = 500;

function final({ code, message, hint, fields }: RigError): RigError {
  return new RigError(code, message, hint, { ...fields, final: true });
}

export function messageTooLarge(): RigError {
  return final(tooLarge("MCP message", LIMITS.outputJsonBytes));
}

/** Throws for JSON from a server that is nested too deeply for the SDK to be given it. */
export function checkMessage(json: string): void {
  const refusal = attempt(() => checkNesting("MCP message", json));
  if (refusal) throw final(refusal);
}

/** A server's JSON as the SDK is to parse it. */
export function incoming(json: string): string {
  checkMessage(json);
  return quoteLongNumbers(json);
}
