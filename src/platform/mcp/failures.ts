import { messageOf, RigError } from "../../api/errors.js";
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

/** A session that the server has forgotten is 404 by the protocol, and 400 in many servers. */
const TURNED_AWAY = [400, 404, 408, 429];

export function serverFailure(server: string, what: string, logFile: string): RigError {
  return new RigError("mcp_failed", `The MCP server ${server} ${what}`, `Its log is ${logFile}.`);
}

/** Says what an error of the SDK means for a call. `sent` is whether the call itself had been handed over. */
export function failureOf(thrown: unknown, sent: boolean, describe: (what: string) => RigError): CallFailure {
  const { ProtocolError, SdkError, SdkErrorCode, SdkHttpError } = loadSdk();
  const unanswered = sent ? "unknown" : "unsent";
  if (thrown instanceof RigError) {
    const { final, unsent } = thrown.fields;
    const fate = final ? "settled" : unsent ? "unsent" : unanswered;
    if (thrown.code !== "http_failed") return new CallFailure(thrown, fate);
    const what = unsent ? "cannot be reached" : final ? "gave no valid answer" : "lost the connection";
    const { code, message, hint } = describe(`${what}: ${thrown.message}`);
    return new CallFailure(new RigError(code, message, `${thrown.hint} ${hint}`), fate);
  }
  if (thrown instanceof ProtocolError) return new CallFailure(describe(`refused: ${thrown.message}`), "settled");
  if (thrown instanceof SdkHttpError) {
    const { status } = thrown.data;
    const said = thrown.message.replace(/^Error POSTing to endpoint: /, "").trim();
    const fate = TURNED_AWAY.includes(status) ? "unsent" : status >= 500 ? unanswered : "settled";
    return new CallFailure(describe(`answered ${status}: ${said}`), fate);
  }
  if (thrown instanceof SdkError && thrown.cause instanceof RigError) return failureOf(thrown.cause, sent, describe);
  const foreign = thrown instanceof SdkError && thrown.code === SdkErrorCode.ClientHttpUnexpectedContent;
  return new CallFailure(
    describe(`${foreign ? "does not speak MCP" : "gave no valid answer"}: ${messageOf(thrown)}`),
    "settled",
  );
}
