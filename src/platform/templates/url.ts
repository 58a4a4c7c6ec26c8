import { stepFailure } from "../../api/runs.js";
import { asText, type Data, type Piece } from "./pieces.js";

const ORIGIN = /^[^/?#]*\/\/([^/?#]*)/;
const URL_FILTERS = ["url_encode", "cgi_escape"];

function refuse({ source }: Data, why: string): never {
  const hint = "A value fills in one part of a URL. Only one that starts the URL may give the whole of it.";
  throw stepFailure(`The value of ${source} ${why}.`, hint, { final: true });
}

export function percentEncode(data: Data): string {
  const text = asText(data.value).toWellFormed();
  // Those filters write a space as "+", which is a plus in a path.
  return URL_FILTERS.includes(data.filter ?? "") ? text.replaceAll("+", "%20") : encodeURIComponent(text);
}

function inPath(data: Data): string {
  return URL_FILTERS.includes(data.filter ?? "") ? percentEncode(data) : percentEncode(data).replaceAll("%2F", "/");
}

/** Before the path, a value is the scheme, a user, a password, a host or part of one, or the start of the path. */
function beforePath(data: Data, authority: string | undefined, rest: string): string {
  const text = asText(data.value);
  if (/^[^/?#]*@/.test(rest)) return percentEncode(data);
  const continuesName = /[^.:@-]$/.test(authority ?? "");
  if (continuesName && text.startsWith("/")) return inPath(data);
  return (continuesName ? /^[\w-]*$/ : /^[\w.:[\]-]*$/).test(text) ? text : refuse(data, "would change the host");
}

/** Joins a URL so that each value stays within the part in which the author put it. */
export function buildUrl(pieces: Piece[]): URL {
  let url = "";
  let inPathLast: Data | undefined;
  for (const [index, piece] of pieces.entries()) {
    const origin = ORIGIN.exec(url);
    if (typeof piece === "string") {
      // A base may or may not end in a slash.
      url += index === 1 && url.endsWith("/") && piece.startsWith("/") ? piece.slice(1) : piece;
    } else if (url.trim() === "") {
      url = asText(piece.value).trim();
    } else if (/[?#]/.test(url)) {
      url += percentEncode(piece);
    } else if (origin && origin[0].length < url.length) {
      url += inPath(piece);
      inPathLast = piece;
    } else {
      const rest = pieces.slice(index + 1).filter((later) => typeof later === "string");
      url += beforePath(piece, origin?.[1], rest.join(""));
      inPathLast = piece;
    }
  }
  if (inPathLast && /^[^?#]*\/(\.|%2e){2}(\/|[?#]|\s*$)/i.test(url)) refuse(inPathLast, 'makes a ".." in the path');
  return parseUrl(url);
}

export function parseUrl(text: string): URL {
  if (URL.canParse(text) && /^\s*https?:\/\//i.test(text)) return new URL(text);
  throw stepFailure(`${JSON.stringify(text)} is not a URL.`, "Start it with http:// or https://.", { final: true });
}
