import { messageOf, RigError, systemCode } from "../../../api/errors.js";
import { loadSdk } from "./sdk.js";

/**
 * - `unsent`: the tool cannot have run.
 * - `unknown`: it may have, and there is no answer.
 * - `settled`: the server answered, or another attempt would fail alike.
 */
export type Fate = "unsent" | "unknown" | "settled";

export class CallFailure extends Error {
  constructor(
    readonly error: RigError,
    readonly fate: Fate,
  ) {
    super(error.message);
  }
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** A session that the server has forgotten is 404 by the protocol, and 400 in many servers. */
const TURNED_AWAY = [400, 404, 408, 429];

export function serverFailure(server: string, what: string, logFile: string): RigError {
  return new RigError("mcp_failed", `The MCP server ${server} ${what}`, `Its log is ${logFile}.`);
}

/** Says what an error of the SDK means for a call. `sent` is whether the call itself had been handed over. */
export function failureOf(thrown: unknown, sent: boolean, word: (what: string) => RigError): CallFailure {
  const { McpError, StreamableHTTPError } = loadSdk();
  const open = sent ? "unknown" : "unsent";
  if (thrown instanceof RigError) return new CallFailure(thrown, thrown.fields.final ? "settled" : open);
  if (thrown instanceof McpError) return new CallFailure(word(`refused: ${thrown.message}`), "settled");
  if (thrown instanceof StreamableHTTPError) {
    const status = thrown.code ?? 0;
    const said = thrown.message.replace(/^Streamable HTTP error: (Error POSTing to endpoint: )?/, "").trim();
    const fate = TURNED_AWAY.includes(status) ? "unsent" : status >= 500 ? open : "settled";
    return new CallFailure(word(status > 0 ? `answered ${status}: ${said}` : `does not speak MCP: ${said}`), fate);
  }
  const cause = thrown instanceof TypeError ? thrown.cause : undefined;
  if (cause === undefined) return new CallFailure(word(`gave no valid answer: ${messageOf(thrown)}`), "settled");
  const code = systemCode(cause);
  if (NEVER_CONNECTED.test(code ?? "")) return new CallFailure(word(`cannot be reached (${code}).`), "unsent");
  return new CallFailure(word(`lost the connection (${messageOf(cause) || code}).`), open);
}
