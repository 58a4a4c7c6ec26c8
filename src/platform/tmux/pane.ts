import { EventEmitter } from "node:events";
import type { TmuxUnresponsive } from "./health.js";
import type { Command } from "./quote.js";
import { parseEnvironment, showEnvironment } from "./sessions.js";
import { OPTION, SIZE } from "./settings.js";

/** What a pane needs of its server. */
export interface PaneHost {
  /** Why tmux is not answering, while it is not. */
  readonly problem: TmuxUnresponsive | undefined;
  run(...commands: Command[]): Promise<string[]>;
  /** Starts or stops the pane's `output` events. */
  stream(pane: Pane, on: boolean): void;
}

const FIELDS = [
  "pane_id",
  "window_id",
  "session_name",
  "pane_pid",
  "pane_tty",
  "pane_dead",
  "pane_dead_status",
  "pane_dead_signal",
  "||:#{pane_in_mode},#{pane_input_off}",
  `?session_attached,0,#{?#{==:#{window-size},manual},0,#{!=:#{window_width}x#{window_height},${SIZE.columns}x${SIZE.rows}}}`,
  OPTION.name,
  OPTION.launch,
  OPTION.label,
  OPTION.ready,
];
export const PANE_FORMAT = FIELDS.map((field) => `#{${field}}`).join("|");

export interface PaneRow {
  id: string;
  window: string;
  session: string;
  pid: number;
  tty: string;
  dead: boolean;
  exitCode?: number;
  signal?: string;
  /** Keys would not reach the program: the pane is in copy mode or the like, or its input is off. */
  inMode: boolean;
  /** The window still has the size of a terminal that has left. */
  resized: boolean;
  name: string;
  /** Unique to one start of one program. Pane ids are not: a new server counts from 0 again. */
  launchId: string;
  label: string;
  ready: string;
}

export function parsePaneRow(line: string): PaneRow {
  const [id = "", window = "", session = "", pid, tty = "", dead, status, signal, mode, ...options] = line.split("|");
  const [resized, name = "", launchId = "", label = "", ready = ""] = options;
  return {
    ...{ id, window, session, tty, name, launchId, label, ready },
    pid: Number(pid),
    dead: dead === "1",
    exitCode: status ? Number(status) : undefined,
    signal: signal || undefined,
    inMode: mode !== "0",
    resized: resized === "1",
  };
}

/**
 * One program in a tmux session of its own. `change` fires when it dies, goes, enters or leaves copy mode, or
 * tmux recovers from a silence.
 */
export class Pane extends EventEmitter<{ change: []; output: [escaped: string] }> {
  /** tmux no longer has the pane, so not even its text is left. */
  gone = false;
  /** It has been listened to since its start and has printed nothing, so its screen need not be read. */
  blank = false;
  /** While the pane is watched, this stays the same only if it prints nothing. */
  outputVersion = 0;
  readonly #watches = new Set<unknown>();

  constructor(
    readonly host: PaneHost,
    public row: PaneRow,
    /** It was found running, and not started by this process. */
    readonly adopted: boolean,
  ) {
    super();
  }

  get alive(): boolean {
    return !this.gone && !this.row.dead;
  }

  /** How the program ended, such as "exited with status 3". */
  get ending(): string {
    if (this.row.signal) return `was killed by signal ${this.row.signal}`;
    if (this.row.exitCode !== undefined) return `exited with status ${this.row.exitCode}`;
    return this.gone ? "was closed" : "exited";
  }

  /** Takes in what tmux now says of the pane; nothing, if it has gone. */
  update(row: PaneRow | undefined): void {
    const state = (): string => `${this.gone} ${this.alive} ${this.ending} ${this.row.inMode}`;
    const before = state();
    // A death that was learned from the system is not undone by a tmux that has yet to notice it.
    if (row) this.row = this.row.dead && row.pid === this.row.pid ? { ...row, dead: true } : row;
    else this.gone = true;
    if (state() !== before) this.emit("change");
  }

  get watched(): boolean {
    return this.#watches.size > 0;
  }

  /** For output, and for each gap in which output would not have been reported. */
  mayHavePrinted(): void {
    this.blank = false;
    this.outputVersion++;
  }

  printed(escaped: string): void {
    this.mayHavePrinted();
    this.emit("output", escaped);
  }

  /**
   * Passes on what the program prints, in tmux's octal escapes, until the returned function is called. A plain listener
   * for `output` hears only what is printed while someone watches.
   */
  watch(listener: (escaped: string) => void): () => void {
    this.on("output", listener);
    this.#watches.add(listener);
    this.host.stream(this, true);
    return () => {
      this.off("output", listener);
      this.#watches.delete(listener);
      if (this.#watches.size === 0) this.host.stream(this, false);
    };
  }

  /** Sends a key by its name in tmux. */
  async press(key: string): Promise<void> {
    // In copy mode the key would go to tmux.
    await this.host.run(["copy-mode", "-q", "-t", this.row.id], ["send-keys", "-t", this.row.id, "--", key]);
  }

  async expand(format: string): Promise<string> {
    return (await this.host.run(["display-message", "-p", "-t", this.row.id, format])).join("\n");
  }

  /** The variables that its program was started with. tmux keeps them for as long as it keeps the pane. */
  async environment(): Promise<Record<string, string>> {
    // By its session, since a watched pane is in the node's too.
    return parseEnvironment((await this.host.run(showEnvironment(this.row.session))).join("\n"));
  }

  /** The last `lines` lines of the screen and its history, with wrapped lines joined. */
  async capture(lines: number): Promise<string> {
    const rows = await this.host.run(["capture-pane", "-p", "-J", "-S", "-", "-t", this.row.id]);
    // tmux writes its notice at the foot of the screen, which could push the program's last words out of `lines`.
    const text = rows
      .map((row) => row.trimEnd())
      .join("\n")
      .replace(/(?<!\n)\n+(?=Pane is dead \(.*\n*$)/, "\n")
      .split("\n");
    const end = text.findLastIndex((row) => row !== "") + 1;
    return text.slice(Math.max(0, end - lines), end).join("\n");
  }
}
