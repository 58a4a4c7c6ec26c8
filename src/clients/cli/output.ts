import { once } from "node:events";
import { styleText } from "node:util";
import { jsonPieces } from "../../api/data.js";
import type { RigError } from "../../api/errors.js";
import type { Column, Style } from "../../api/printer.js";
import { stringifyJson } from "../../base/json.js";
import { visible } from "../../base/visible.js";
import { cutToWidth, widthOf } from "./width.js";

const PIECE_CHARACTERS = 65_536;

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

/** Unset fields are printed as null, so that each value of a kind has the same keys. */
export function toJson(value: unknown): string {
  return stringifyJson(value, undefined, (field) => field ?? null);
}

export function print(text: string): void {
  if (text !== "") process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  let last: string | undefined;
  for (const piece of jsonPieces(value, toJson)) {
    if (last !== undefined) process.stdout.write(last);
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
    }
    if (piece.length < PIECE_CHARACTERS) continue;
    if (!process.stdout.write(piece)) await once(process.stdout, "drain");
    piece = "";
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

/** Cells are one line each and cannot drive the terminal. On a terminal the last column is cut to fit. */
export function table<Row>(rows: Row[], columns: Column<Row>[], empty: string): string {
  if (rows.length === 0) return empty;
  const lines = [
    columns.map(([heading]) => heading),
    ...rows.map((row) => columns.map(([, cell]) => visible(String(cell(row) ?? "-")).replace(/\s+/g, " "))),
  ];
  const widths = columns
    .slice(0, -1)
    .map((_, index) => lines.reduce((most, line) => Math.max(most, widthOf(line[index] ?? "")), 0));
  const used = widths.reduce((sum, width) => sum + width + 2, 0);
  const room = Math.max((process.stdout.columns || Number.POSITIVE_INFINITY) - used, 24);
  const render = (line: string[], row: number): string =>
    line
      .map((text, index) => {
        const last = index === line.length - 1;
        const shown = last ? cutToWidth(text, room) : text;
        const coloured = row === 0 ? paint("bold", shown) : (columns[index]?.[2]?.(shown) ?? shown);
        return last ? coloured : coloured + " ".repeat((widths[index] ?? 0) - widthOf(text) + 2);
      })
      .join("");
  return lines.map(render).join("\n");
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
