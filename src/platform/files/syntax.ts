import type { CST, Document, ParsedNode, YAMLError } from "yaml";
import { LIMITS } from "../../api/limits.js";
import { loadYaml } from "./libraries.cjs";
import type { Fault } from "./source.js";

export const TOO_DEEP = {
  message: `The file is nested deeper than the limit of ${LIMITS.fileNesting} levels.`,
  hint: "Flatten it.",
};
export const BARE_TEMPLATE = {
  message: "Without quotes, YAML reads {{ … }} as a map, not as text.",
  hint: 'Put the whole value in quotes: "{{ x }}".',
  discreet: true,
} as const;
export const NO_BREAK_SPACE = {
  message: "This is a no-break space, as in text copied from a web page, and YAML does not take it for a space.",
  hint: "Type an ordinary space in its place.",
  discreet: true,
} as const;
const QUOTE_IT = "Put the whole value in quotes.";

/** Parses YAML, and so JSON. There is no root if there are faults, or if the file is empty. */
export function parseSyntax(text: string): { root?: ParsedNode; faults: Fault[] } {
  const { Composer, Lexer, Parser } = loadYaml();
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    // Stops a very deep file before anything recurses into it. The stack also holds the document and a scalar.
    if (parser.stack.length > LIMITS.fileNesting + 2) return { faults: [{ offset: parser.offset, ...TOO_DEEP }] };
  }
  tokens.push(...parser.end());

  // The library's own check for duplicate keys takes quadratic time, so `buildTree` does that.
  const composer = new Composer({ schema: "core", resolveKnownTags: false, uniqueKeys: false });
  const documents = [...composer.compose(tokens, true, text.length)];
  const errors = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (errors.length > 0) return { faults: explainAll(errors, text) };

  const [first, second] = documents.filter(hasContent);
  if (!second) return { root: first?.contents ?? undefined, faults: [] };
  const hint = "Remove this `---`, or move what follows it to a file of its own.";
  return { faults: [{ offset: second.range[0], message: "The file holds more than one YAML document.", hint }] };
}

function hasContent({ contents }: Document.Parsed): boolean {
  return contents !== null && contents.range[1] > contents.range[0];
}

/** One slip sets off many errors. Keep one a line; and if tabs upset the layout, nothing but the tabs. */
function explainAll(errors: YAMLError[], text: string): Fault[] {
  // Pasted text goes wrong some lines away from its cause.
  const pasted = /^(```)|^[ -]*(?:[\w.]+:)?\u00a0/m.exec(text);
  if (pasted?.[1])
    return [
      { offset: pasted.index, message: "This is a Markdown fence.", hint: "Remove the ``` lines.", discreet: true },
    ];
  if (pasted) return [{ offset: pasted.index + pasted[0].length - 1, ...NO_BREAK_SPACE }];

  const tabs = errors.filter(({ code }) => code === "TAB_AS_INDENT");
  const faults: Fault[] = [];
  let lineEnd = -1;
  for (const error of (tabs.length > 0 ? tabs : errors).sort((a, b) => a.pos[0] - b.pos[0])) {
    const [offset] = error.pos;
    if (offset <= lineEnd) continue;
    const newline = text.indexOf("\n", offset);
    lineEnd = newline < 0 ? text.length : newline;
    faults.push({ offset, ...explain(error, text.slice(text.lastIndexOf("\n", offset - 1) + 1, lineEnd)) });
  }
  return faults;
}

function explain({ code, message }: YAMLError, line: string): Omit<Fault, "offset"> {
  if (code === "TAB_AS_INDENT") {
    return {
      message: "This line is indented with a tab, which YAML does not allow.",
      hint: "Indent with spaces.",
      discreet: true,
    };
  }
  if (/^[^"'#]*\{\{/.test(line)) return BARE_TEMPLATE;
  if (code === "TAG_RESOLVE_FAILED") return { message: 'YAML reads a leading "!" as a tag.', hint: QUOTE_IT };
  if (code === "BAD_DQ_ESCAPE") {
    return { message: `${message}.`, hint: "Use single quotes, in which a backslash is an ordinary character." };
  }
  return {
    message: `This is not valid YAML: ${message}.`,
    hint: 'Check the indentation, and quote a value that holds ": " or starts with a symbol.',
  };
}
