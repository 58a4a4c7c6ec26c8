import { once } from "node:events";
import { styleText } from "node:util";
import { jsonPieces, PIECE_CHARACTERS } from "../../api/data.js";
import type { RigError } from "../../api/errors.js";
import type { Column, Style } from "../../api/printer.js";
import { isObject, stringifyJson } from "../../base/json.js";
import { visible } from "../../base/visible.js";
import { cutToWidth, widthOf } from "./width.js";

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

const STATE_STYLES: Record<string, Style> = {
  up: "green",
  running: "green",
  delivered: "green",
  done: "green",
  succeeded: "green",
  queued: "yellow",
  held: "yellow",
  blocked: "yellow",
  waiting: "yellow",
  needs_input: "yellow",
  unconfirmed: "yellow",
  "in-progress": "cyan",
  down: "red",
  failed: "red",
};

/** A status word in the colour that it has everywhere. */
export function paintState(state: string): string {
  const style = STATE_STYLES[state];
  return style ? paint(style, state) : state;
}

function withNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withNulls);
  if (!isObject(value) || typeof value.toJSON === "function") return value ?? null;
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] !== "string") copy[key] = withNulls(copy[key]);
  return copy;
}

/** Unset fields are printed as null, so that each value of a kind has the same keys. */
export function toJson(value: unknown): string {
  return stringifyJson(withNulls(value));
}

export function print(text: string): void {
  if (text !== "") process.stdout.write(`${text}\n`);
}

let piecesWritten = 0;

/** Writes a part of a long output. V8 would let the garbage of one take another 25 MB, to no gain in time. */
function writePiece(piece: string): boolean {
  if (++piecesWritten === 3) process.getBuiltinModule("node:v8").setFlagsFromString("--semi-space-growth-factor=1");
  return process.stdout.write(piece);
}

export function printJson(value: unknown): void {
  let last: string | undefined;
  for (const piece of jsonPieces(value, toJson)) {
    if (last !== undefined) writePiece(last);
    last = piece;
  }
  print(last ?? "");
}

/** Prints a list of any length as it is read, singly or in pages: a line for each or as one JSON array. Resolves to how many there were. */
export async function printEach<T>(
  values: AsyncIterable<T | T[]>,
  json: boolean | undefined,
  format: (value: T) => string,
): Promise<number> {
  let [count, piece] = [0, json ? "[" : ""];
  for await (const page of values) {
    for (const value of Array.isArray(page) ? page : [page]) {
      piece += json ? (count > 0 ? "," : "") + format(value) : `${format(value)}\n`;
      count++;
      if (piece.length < PIECE_CHARACTERS) continue;
      if (!writePiece(piece)) await once(process.stdout, "drain");
      piece = "";
    }
  }
  process.stdout.write(json ? `${piece}]\n` : piece);
  return count;
}

/** For a command that only prints, perhaps without end: it stops once nobody reads, with the exit code so far. */
export function endWithReader(): void {
  process.stdout.once("error", () => process.exit());
}

/** Prints `value` as JSON if that was asked for, and otherwise as `text` words it. */
export function output(options: { json?: boolean | undefined }, value: unknown, text: () => string): void {
  if (options.json) printJson(value);
  else print(text());
}

/** For remarks that are not the result. */
export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function warn(warnings: string[]): void {
  for (const warning of warnings) note(paint("yellow", visible(warning), process.stderr));
}

/** For verbs that programs read far more often than people do: a pipe gets JSON without asking. */
export function wantsJson(options: { json?: boolean | undefined }): boolean {
  return options.json === true || !process.stdout.isTTY;
}

export function noteFailure({ message, hint }: Pick<RigError, "message" | "hint">): void {
  note(`${paint("red", visible(message), process.stderr)}\n${visible(hint)}`);
}

function oneLine(text: string): string {
  return /^[!-~]*$/.test(text) ? text : visible(text).replace(/\s+/g, " ");
}

/** Cells are one line each and cannot drive the terminal. On a terminal the last column is cut to fit. */
export function table<Row>(rows: Row[], columns: Column<Row>[], empty: string): string {
  if (rows.length === 0) return empty;
  let lines: string[] = [];
  let room = process.stdout.columns || Number.POSITIVE_INFINITY;
  for (const [index, [heading, cell, colour]] of columns.entries()) {
    const last = index === columns.length - 1;
    const cells = [heading, ...rows.map((row) => oneLine(String(cell(row) ?? "-")))];
    const widths = last ? [] : cells.map(widthOf);
    const width = widths.reduce((most, each) => Math.max(most, each + 2), 0);
    room -= width;
    lines = cells.map((text, row) => {
      const shown = last ? cutToWidth(text, Math.max(room, 24)) : text;
      const coloured = row === 0 ? paint("bold", shown) : (colour?.(shown) ?? shown);
      return (lines[row] ?? "") + coloured + " ".repeat(width - (widths[row] ?? 0));
    });
  }
  return lines.join("\n");
}

/** Label and value on a line each. Unset values are left out. */
export function fields(entries: Record<string, string | number | boolean | null | undefined>): string {
  const shown = Object.entries(entries).filter(([, value]) => value !== undefined && value !== null && value !== "");
  const width = Math.max(...shown.map(([label]) => label.length)) + 2;
  return shown.map(([label, value]) => paint("dim", label.padEnd(width)) + visible(String(value))).join("\n");
}

/** How long ago, in the largest unit that fits: `40s`, `3h`. */
export function age(time: string | undefined): string | undefined {
  if (time === undefined) return undefined;
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["m", 60],
  ] as const;
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

export function duration(ms: number | null): string | undefined {
  if (ms === null) return undefined;
  if (ms < 1000) return `${ms}ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)}s` : `${Math.round(ms / 60_000)}m`;
}

/** On a terminal, says what is going on if `work` takes over a second. */
export async function withProgress<T>(label: string | (() => string), work: Promise<T>): Promise<T> {
  if (!process.stderr.isTTY) return work;
  let seconds = 0;
  const timer = setInterval(() => {
    process.stderr.write(`\r\x1b[K${typeof label === "string" ? label : label()}… ${++seconds}s`);
  }, 1000);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    if (seconds > 0) process.stderr.write("\r\x1b[K");
  }
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
