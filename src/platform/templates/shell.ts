import { stepFailure } from "../../api/runs.js";
import { asText, type Data, type Piece } from "./pieces.js";

/** Where in a command the shell is reading. `(` is also `$(`, and `((` is also `$((`. */
type Context = "(" | "((" | "[[" | "let" | "`" | '"' | "'" | "#" | HereDocument;

interface HereDocument {
  end: string;
  expands: boolean;
}

const HERE_DOCUMENT = /^<<-?[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()])+)/;
const COMMAND_MAY_START = /(^|[;&|({!\n]|\b(if|then|elif|else|while|until|do|for))[ \t]*$/;
const BEFORE_COMPARISON = /^["']?\s+-(eq|ne|[lg][te])\s/;
const AFTER_COMPARISON = /\s-(eq|ne|[lg][te])\s+["']?$/;

/** Where bash takes text for a number or a variable's name, and so expands a subscript that is in it. */
const EVALUATES =
  /\(\(|\$\[|\[\[.*\s-(eq|ne|[lg][te])\s|(^|[\s;&|(])let\s|\b(declare|typeset|local)\s+-\w*[in]|(\[|\b(test|printf))\s+-v\s|\$\{(!|#?\w+(\[|:[^-=?+]))|\w\[[^\]\s]*\]\+?=/;

function hasCommandInSubscript(value: string): boolean {
  const start = value.search(/\w["']?\[/);
  return start >= 0 && /`|[$<>][({]/.test(value.slice(start));
}

/** Follows a POSIX shell's quoting. A misreading can split a value into words, and can never make it run. */
class Reader {
  readonly #open: Context[] = [];
  readonly #announced: HereDocument[] = [];
  #last = "\n";
  #text = "";

  get context(): Context | undefined {
    return this.#open.at(-1);
  }

  read(text: string): void {
    for (let at = 0; at < text.length; ) {
      const length = this.#step(text.slice(at));
      this.#text += text.slice(at, at + length);
      at += length;
      this.#last = text.charAt(at - 1);
    }
  }

  /** Takes one token, and returns its length. */
  #step(rest: string): number {
    const { context } = this;
    const char = rest.charAt(0);
    if (typeof context === "object") {
      const line = rest.split("\n", 1)[0] ?? "";
      if (this.#last === "\n" && line.replace(/^\t+/, "") === context.end) return this.#leave(line.length);
      if (!context.expands) return 1;
    }
    if (context === "'") return char === "'" ? this.#leave(1) : 1;
    if (context === "#") return char === "\n" ? this.#leave(0) : 1;
    if (char === "\\") return 2;
    if (rest.startsWith("$((")) return this.#enter("((", 3);
    if (rest.startsWith("$(")) return this.#enter("(", 2);
    if (char === "`") return context === "`" ? this.#leave(1) : this.#enter("`", 1);
    if (context === '"') return char === '"' ? this.#leave(1) : 1;
    if (typeof context === "object") return 1;
    if (context === "((" && rest.startsWith("))")) return this.#leave(2);
    // It was a subshell in a subshell.
    if (context === "((" && char === ")") return this.#leave(0) + this.#enter("(", 1);
    if (context === "[[" && rest.startsWith("]]") && /\s/.test(this.#last)) return this.#leave(2);
    if (context === "let" && /[;&|)\n]/.test(char)) return this.#leave(0);
    const opening = /^(\(\(|(\[\[|let)(?=\s))/.exec(rest)?.[0];
    if ((opening === "((" || opening === "[[" || opening === "let") && !this.inArithmetic) {
      if (COMMAND_MAY_START.test(this.#text.slice(-200))) return this.#enter(opening, opening.length);
    }
    if (char === "(") return this.#enter("(", 1);
    if (char === ")" && context === "(") return this.#leave(1);
    if (char === "'" || char === '"') return this.#enter(char, 1);
    return this.inArithmetic ? 1 : this.#betweenWords(rest);
  }

  get inArithmetic(): boolean {
    return this.#open.includes("((");
  }

  /** Whether a value that stands here, before the text `next`, is taken for a number. */
  wantsNumber(next: string): boolean {
    if (this.inArithmetic || this.#open.includes("let")) return true;
    return this.#open.includes("[[") && (BEFORE_COMPARISON.test(next) || AFTER_COMPARISON.test(this.#text));
  }

  #betweenWords(rest: string): number {
    if (rest.startsWith("#") && /[\s;&|(]/.test(this.#last)) return this.#enter("#", 1);
    if (rest.startsWith("<<<")) return 3;
    const [operator, word = ""] = HERE_DOCUMENT.exec(rest) ?? [];
    if (operator) this.#announced.push({ end: word.replace(/['"\\]/g, ""), expands: !/['"\\]/.test(word) });
    const document = rest.startsWith("\n") ? this.#announced.shift() : undefined;
    return document ? this.#enter(document, 1) : (operator?.length ?? 1);
  }

  #enter(context: Context, length: number): number {
    this.#open.push(context);
    return length;
  }

  #leave(length: number): number {
    this.#open.pop();
    return length;
  }
}

function refuse({ source }: Data, why: string, hint: string): never {
  throw stepFailure(`The value of ${source} ${why}.`, hint, { final: true });
}

function reference(reader: Reader, data: Data, name: string, next: string): string {
  const { context } = reader;
  const expansion = `\${${name}}`;
  // Some shells evaluate what a variable in arithmetic holds.
  if (reader.wantsNumber(next) && !/^-?\d+$/.test(asText(data.value).trim())) {
    refuse(data, "is used in arithmetic, and is not a whole number", "Check what the earlier step gave.");
  }
  if (reader.inArithmetic) return expansion;
  if (typeof context === "object" && !context.expands) {
    refuse(
      data,
      "cannot reach a here-document with a quoted end",
      `Write <<${context.end}: the value still stays text.`,
    );
  }
  if (context === "'") return `'"${expansion}"'`;
  return context === '"' || typeof context === "object" ? expansion : `"${expansion}"`;
}

/** A command in which each value is a variable, quoted as its place demands, and the values of those variables. */
export function buildCommand(pieces: Piece[]): { script: string; variables: Map<string, string> } {
  const reader = new Reader();
  const names = new Map<string, string>();
  let script = "";
  const evaluates = EVALUATES.test(pieces.map((piece) => (typeof piece === "string" ? piece : "x")).join(""));
  for (const [index, piece] of pieces.entries()) {
    if (typeof piece === "string") {
      reader.read(piece);
      script += piece;
      continue;
    }
    const value = asText(piece.value);
    if (value.includes("\0")) refuse(piece, "holds a NUL, which a shell cannot", "Use an `external` step for it.");
    const name = names.get(value) ?? `OPENRIG_VALUE_${names.size + 1}`;
    names.set(value, name);
    // A "$" or "\" just before it is meant as itself, and must not act on the reference.
    if (reader.context !== "'") script = script.replace(/(?<!\\)((?:\\\\)*)([$\\])$/, "$1\\$2");
    const next = pieces[index + 1];
    script += reference(reader, piece, name, typeof next === "string" ? next : "");
    // It may get there through the author's own variables: `n={{ n }}; echo $((n + 1))`.
    if (evaluates && hasCommandInSubscript(value)) {
      const hint = "Do the arithmetic in a step of its own, or use an `external` step.";
      refuse(piece, "has a command after a `[`, which some shells would run in this command's arithmetic", hint);
    }
    reader.read("x");
  }
  return { script, variables: new Map([...names].map(([value, name]) => [name, value])) };
}
