export type Style = "bold" | "dim" | "green" | "yellow" | "red" | "cyan";

export type Column<Row> = [
  heading: string,
  cell: (row: Row) => string | number | null | undefined,
  colour?: (text: string) => string,
];

/** What the CLI lends a declaration to word its result. Users' text outside a table or `fields` needs `visible`. */
export interface Printer {
  table<Row>(rows: Row[], columns: Column<Row>[], empty: string): string;
  /** Label and value on a line each. Unset values are left out. */
  fields(entries: Record<string, string | number | boolean | null | undefined>): string;
  paint(style: Style, text: string): string;
  /** A status word in the colour that it has everywhere. */
  paintState(state: string): string;
  /** How long ago, as `40s` or `3h`. */
  age(time: string | undefined): string | undefined;
  /** As `250ms`, `1.5s` or `3m`. */
  duration(ms: number | null): string | undefined;
  plural(count: number, noun: string): string;
}
