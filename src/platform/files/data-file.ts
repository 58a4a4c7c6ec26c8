import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import type { LineCounter } from "yaml";
import { conform } from "./conform.js";
import { loadYaml } from "./libraries.cjs";
import { hasErrors, invalidFile, type Problem } from "./problem.js";
import type { DataPath, Typed } from "./schema.js";
import { type Fault, readSource, type Source } from "./source.js";
import { parseSyntax } from "./syntax.js";
import { buildTree, offsetOf, type Tree } from "./tree.js";
import { validate } from "./validate.js";

/** Of each severity. Nobody reads further, and a large file could have a hundred times as many. */
const MAX_PROBLEMS = 1000;

const UNQUOTED = { message: "This line cannot be read.", hint: "Write each entry once, as NAME: 'value'." };

export interface ReadOptions {
  /** In place of what is at the path. */
  source?: Source;
  /** The file holds secrets, so no message may quote it. */
  confidential?: boolean;
}

/** A user's YAML or JSON file, read against a schema. Nothing wrong with the file makes the constructor throw. */
export class DataFile<T> {
  readonly path: string;
  readonly text: string;
  /**
   * Whatever fits the schema. It may be there in spite of errors, less the faulty parts, so that the caller's own
   * checks can add their problems to the same list. Act on it only if there is no error, as `require` does.
   */
  readonly data?: T;

  private readonly tree?: Tree;
  private readonly lines: LineCounter = new (loadYaml().LineCounter)();
  private readonly found = { error: new Map<string, Problem>(), warning: new Map<string, Problem>() };
  private readonly ignoredAt = new Map<string, number>();
  private readonly faulty = new Set<string>();

  constructor(
    path: string,
    schema: Typed<T>,
    private readonly options: ReadOptions = {},
  ) {
    this.path = resolve(path);
    const { text, fault } = options.source ?? readSource(this.path);
    this.text = text;
    this.lines.addNewLine(0);
    for (const { index } of text.matchAll(/\n/g)) this.lines.addNewLine(index + 1);

    const syntax = fault ? { faults: [fault] } : parseSyntax(text);
    const { tree, faults } = buildTreeOf(syntax);
    for (const each of faults) this.add("error", each);
    if (!tree) return;
    this.tree = tree;

    const conformed = conform(tree, schema, {
      fault: (severity, each) => this.add(severity, each),
      ignored: (key, offset) => this.addIgnored(key, offset),
    });
    const { data, violations } = validate<T>(conformed, schema);
    for (const { path, message, hint } of violations) this.error(path, message, hint);
    this.data = data;
  }

  /** Only the first error at a path is kept: a later one there follows from it. */
  error(at: DataPath, message: string, hint: string): void {
    const key = at.join("\0");
    if (this.faulty.has(key)) return;
    this.faulty.add(key);
    this.add("error", { offset: this.offset(at), message, hint });
  }

  warn(at: DataPath, message: string, hint: string): void {
    this.add("warning", { offset: this.offset(at), message, hint });
  }

  /** Adds `what` to the one warning that lists what the file says and we do not act on. */
  ignore(at: DataPath, what: string): void {
    this.addIgnored(what, this.offset(at));
  }

  /** For a problem that can be found only later. */
  position(at: DataPath): { line: number; column: number } {
    const { line, col } = this.lines.linePos(this.offset(at));
    return { line, column: col };
  }

  /** A path as written in this file: absolute, under `~`, or relative to the file's folder. */
  resolve(written: string): string {
    const underHome = written === "~" || written.startsWith("~/");
    return underHome ? resolve(homedir(), `.${written.slice(1)}`) : resolve(dirname(this.path), written);
  }

  /** Everything found so far, in the file's order. */
  problems(): Problem[] {
    const problems = [...this.found.error.values(), ...this.found.warning.values()];
    if (this.ignoredAt.size > 0) {
      problems.push(
        this.place("warning", {
          offset: Math.min(...this.ignoredAt.values()),
          message: `These have no effect: ${[...this.ignoredAt.keys()].join(", ")}.`,
          hint: "They can stay, or be removed.",
        }),
      );
    }
    return problems.sort((a, b) => a.line - b.line || a.column - b.column);
  }

  /** The data, or else throws `invalid_file` with every problem. */
  require(): T {
    const problems = this.problems();
    if (this.data === undefined || hasErrors(problems)) throw invalidFile(problems);
    return this.data;
  }

  private offset(at: DataPath): number {
    return this.tree ? offsetOf(this.tree, at) : 0;
  }

  private addIgnored(what: string, offset: number): void {
    if (!this.ignoredAt.has(what)) this.ignoredAt.set(what, offset);
  }

  /** A fault inside an anchor is met once for each alias, and listed once. */
  private add(severity: Problem["severity"], fault: Fault): void {
    const found = this.found[severity];
    if (found.size < MAX_PROBLEMS) found.set(`${fault.offset} ${fault.message}`, this.place(severity, fault));
  }

  private place(severity: Problem["severity"], { offset, message, hint, discreet }: Fault): Problem {
    const { line, col } = this.lines.linePos(offset);
    const words = this.options.confidential && offset > 0 && !discreet ? UNQUOTED : { message, hint };
    return { severity, file: this.path, line, column: col, ...words };
  }
}

function buildTreeOf({ root, faults }: ReturnType<typeof parseSyntax>): ReturnType<typeof buildTree> {
  if (faults.length > 0) return { faults };
  // An empty file is an empty map: the schema then says what is missing, if anything is.
  return root
    ? buildTree(root)
    : { tree: { kind: "object", entries: new Map(), offset: 0, weight: 0, depth: 1 }, faults };
}
