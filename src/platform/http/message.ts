import { RigError } from "../../api/errors.js";
import { percentDecode } from "../../base/masker.js";

/** By lower-case name. */
export type HeaderMap = Record<string, string>;

export interface Request {
  method: string;
  /** Its user and password become the `authorization` header, unless there is one. */
  url: URL;
  headers: HeaderMap;
  body?: string | undefined;
  /** The path may be a secret, as that of a webhook is, so no message names it. */
  hidePath?: boolean;
}

export interface ReplyHead {
  /** After redirects, the one that was answered. */
  request: Request;
  status: number;
  ok: boolean;
  headers: HeaderMap;
}

export interface StreamedReply extends ReplyHead {
  /** Unpacked. It throws if the answer is cut short. Read it to its end, leave the loop, or `discard` it. */
  body: AsyncIterable<Buffer>;
  discard(): void;
}

export interface Reply extends ReplyHead {
  text: string;
}

/** Leaves out the parts of the URL that most often hold a secret. */
export function describeRequest({ method, url, hidePath }: Request): string {
  return `${method} ${url.origin}${hidePath ? "" : url.pathname}`;
}

/** The user and password of a URL, as the value of a header. */
export function basicCredentials({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString("base64")}`;
}

/** An answer that cannot be used. `what` completes "The answer to GET … ", and `final` says that a repeat would fail alike. */
export function badReply(request: Request, what: string, hint: string, final = true): RigError {
  return new RigError("http_failed", `The answer to ${describeRequest(request)} ${what}.`, hint, { final });
}
