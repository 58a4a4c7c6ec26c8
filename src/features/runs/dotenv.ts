import type { Environment } from "../../api/environment.js";
import { formatBytes, LIMITS } from "../../api/limits.js";
import type { Problem } from "../../platform/files/problem.js";

const ASSIGNMENT = /[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|:(?=[ \t]))/y;
const NOTHING = /[ \t]*(?:#.*|export[ \t]+\w+[ \t]*|set [+-]a[ \t]*)?(?:\n|$)/y;
const REST_OF_LINE = /[^\n]*/y;
const OPENING_QUOTE = /[ \t]*(["'`])/y;
/** An escape, `$$`, `$NAME`, the start of `${NAME…}` or of `$(…)`, or a closing brace. */
const SPECIAL = /\\.|\$\$+|\$([A-Za-z_]\w*)|\$\{(?:([A-Za-z_]\w*)(:?[-+?]|(?=\})))?|\$\(|\}/gs;
const IN_DOUBLE_QUOTES: Record<string, string> = { "\\n": "\n", "\\r": "\r", '\\"': '"', "\\\\": "\\", "\\$": "$" };
const AS_TEXT = "If the $ is meant as text, put the value in single quotes.";
const MOST_PROBLEMS = 100;

type Report = (severity: Problem["severity"], message: string, hint: string) => void;

/**
 * Reads a `.env` as shells and Docker Compose do. `outer` variables win over the file's, also inside other values.
 * The libraries for this drop lines in silence, and expand inside single quotes. No message quotes a value.
 */
export function parseDotenv(
  file: string,
  text: string,
  outer: NodeJS.ProcessEnv,
): { variables: Environment; problems: Problem[] } {
  const variables = new Map<string, string>();
  const problems: Problem[] = [];
  let at = 0;
  let start = 0;
  let room = LIMITS.fileBytes;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    return match;
  };
  const report: Report = (severity, message, hint) => {
    if (severity === "warning" && problems.length >= MOST_PROBLEMS) return;
    problems.push({ severity, file, line: text.slice(0, start).split("\n").length, column: 1, message, hint });
  };
  const lookUp = (name: string): string | undefined => {
    const value = Object.hasOwn(outer, name) ? outer[name] : variables.get(name);
    room -= value?.length ?? 0;
    return room < 0 ? "" : value;
  };

  while (at < text.length && problems.at(-1)?.severity !== "error") {
    start = at;
    if (take(NOTHING)) continue;
    const name = take(ASSIGNMENT)?.[1];
    if (name === undefined) {
      take(REST_OF_LINE);
      report("warning", "This line sets no variable, and is left out.", "Write NAME=value, or start it with #.");
      continue;
    }
    const quote = take(OPENING_QUOTE)?.[1];
    const end = quote ? closingQuote(text, at, quote) : at;
    const quoted = text.slice(at, end);
    at = quote ? end + 1 : at;
    if (end < 0 || (quote && !take(NOTHING))) {
      const message = `The value of ${name} ${end < 0 ? "has no closing quote" : "goes on after its closing quote"}.`;
      report("error", message, 'Put one pair of quotes around all of it. Inside double quotes, write \\" for one.');
      break;
    }
    const written = quote
      ? quoted
      : (take(REST_OF_LINE)?.[0]
          .split(/[ \t]#/, 1)[0]
          ?.trim() ?? "");
    const escapes = quote ? IN_DOUBLE_QUOTES : { "\\$": "$" };
    variables.set(name, quote && quote !== '"' ? written : expand(name, written, escapes, lookUp, report));
    if (room < 0) report("error", `The values grow past ${formatBytes(LIMITS.fileBytes)}.`, "Repeat fewer of them.");
  }
  return { variables: Object.fromEntries(variables), problems };
}

function closingQuote(text: string, from: number, quote: string): number {
  if (quote !== '"') return text.indexOf(quote, from);
  for (let at = from; at < text.length; at += text[at] === "\\" ? 2 : 1) if (text[at] === '"') return at;
  return -1;
}

function expand(
  key: string,
  written: string,
  escapes: Record<string, string>,
  lookUp: (name: string) => string | undefined,
  report: Report,
): string {
  /** Each `${` that has not been closed, with the text before it and whether the text after its operator is used. */
  const open: Array<{ before: string; name: string; operator: string; value: string; used: boolean }> = [];
  const warn = (message: string, hint: string): void => {
    if (open.every(({ used }) => used)) report("warning", `The value of ${key} ${message}`, `${hint} ${AS_TEXT}`);
  };
  let out = "";
  let at = 0;
  for (const { 0: token, 1: bare, 2: name, 3: operator = "", index } of written.matchAll(SPECIAL)) {
    out += written.slice(at, index);
    at = index + token.length;
    const closed = token === "}" ? open.pop() : undefined;
    if (closed) {
      if (closed.used && closed.operator.endsWith("?") && open.every(({ used }) => used)) {
        report("error", `The value of ${key} needs ${closed.name}, which is not set.`, "Set it, or add it above.");
      }
      out = closed.before + (closed.used ? out : closed.value);
    } else if (name && open.length < LIMITS.fileNesting) {
      const value = lookUp(name);
      const set = operator.startsWith(":") ? Boolean(value) : value !== undefined;
      if (!set && !operator) warn(`names ${name}, which is not set, so that part is empty.`, "Set it above this line.");
      open.push({ before: out, name, operator, value: value ?? "", used: operator.endsWith("+") === set });
      out = "";
    } else if (bare) {
      const value = lookUp(bare);
      // It may be part of a password, so it is neither dropped nor quoted.
      if (value === undefined) warn("has a $NAME that is not set, and is kept as written.", "Set it above this line.");
      out += value ?? token;
    } else {
      if (token === "$(") warn("has a $(command), which is not run.", "Set the variable in your shell.");
      if (token.startsWith("${"))
        warn("has a kind of reference that is not filled in.", `Use \${NAME} or \${NAME:-default}.`);
      out += escapes[token] ?? token;
    }
  }
  if (open.length > 0) report("error", `The value of ${key} has a \${ with no }.`, `Close it. ${AS_TEXT}`);
  return out + written.slice(at);
}
