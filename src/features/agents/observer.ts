import { type FSWatcher, watch } from "node:fs";
import { basename, dirname } from "node:path";
import { Waiters } from "../../base/waiters.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { Activity } from "../seats/runtimes/runtime.js";
import { Journal, journalPath, parseIfWhole, type Report, readFrom } from "./journal.js";
import { activityOn } from "./screen.js";

const REDRAW_MS = 150;
/** An agent may draw its input box, and only then cover it with a question. */
const STEADY_MS = 1500;
/** The wait is bounded, because a policy or an old version may keep the tools from ever loading. */
const TOOLS_MS = 30_000;

/** Tracks one running agent's state: from its journal and status file, or else from its screen. Nothing is polled. */
export class AgentObserver {
  onChange?: (urgent?: boolean) => void;
  private readonly journal: Journal;
  private readonly changes = new Waiters();
  private readonly watchers = new Map<string, FSWatcher>();
  private published?: Activity;
  private noDialogSince?: number;
  private toolsDueAt?: number;
  private redraw?: NodeJS.Timeout;
  private ended = false;
  private readonly closer = new AbortController();

  constructor(
    private readonly pane: Pane,
    folder: string,
    private readonly onPrompt: (id: string) => void,
  ) {
    this.journal = new Journal(folder);
    if (pane.adopted) this.noDialogSince = -STEADY_MS;
    this.ended = !pane.alive;
    pane.on("change", () => {
      this.refresh();
      // The next launch writes a new journal in the same place.
      this.ended = !pane.alive;
    });
    this.reportedState();
  }

  get closing(): AbortSignal {
    return this.closer.signal;
  }

  get report(): Report {
    if (!this.ended) for (const id of this.journal.catchUp()) this.onPrompt(id);
    return this.journal.report;
  }

  /** The state that the agent itself reports; nothing until it is ready. */
  reportedState(): Activity | undefined {
    const { state, statusFile } = this.report;
    this.watchFile(journalPath(this.journal.folder));
    if (!statusFile) return state === "unknown" ? undefined : state;
    this.watchFile(statusFile);
    const status = parseIfWhole<{ status?: string }>(readFrom(statusFile, 0).toString())?.status;
    if (status) this.published = status === "waiting" ? "needs_input" : status === "busy" ? "running" : "idle";
    return this.published;
  }

  async screen(): Promise<string[]> {
    return this.pane.alive ? this.pane.host.run(["capture-pane", "-p", "-t", this.pane.row.id]).catch(() => []) : [];
  }

  async screenState(): Promise<Activity> {
    return activityOn(await this.screen());
  }

  async state(): Promise<Activity> {
    const reportedState = this.reportedState();
    if (reportedState === "idle" && this.lacksTools()) return "unknown";
    if (reportedState === "idle" || reportedState === "running") this.noDialogSince ??= performance.now();
    else if (reportedState) this.noDialogSince = undefined;
    return reportedState ?? this.stateForKeys();
  }

  /** Stricter: `idle` only if the screen agrees, and has shown no dialog for a moment. */
  async stateForKeys(): Promise<Activity> {
    const screenState = await this.screenState();
    const reportedState = this.reportedState();
    const { launch, inbox, state } = this.report;
    // An agent that reports its own state is not ready until its first report, whatever its screen shows.
    const fallback = state === "unknown" || (inbox && !launch?.typed) ? "unknown" : screenState;
    // A menu that a person opened takes keys as a dialog does, and not every agent reports it.
    const activity = screenState === "needs_input" ? screenState : (reportedState ?? fallback);
    if (activity === "needs_input" || activity === "unknown") this.noDialogSince = undefined;
    else this.noDialogSince ??= performance.now();
    if (reportedState === "idle" && activity === "idle" && this.lacksTools()) return "unknown";
    if (activity !== "idle" || performance.now() - (this.noDialogSince ?? 0) >= STEADY_MS) return activity;
    this.wakeIn(REDRAW_MS);
    return "unknown";
  }

  /** Tries `attempt` now and after each change, until it gives something. A redrawn screen counts if `onScreen`. */
  async until<T>(
    attempt: () => Promise<T | undefined>,
    { timeoutMs = Number.POSITIVE_INFINITY, onScreen = false, signal }: WaitOptions,
  ): Promise<T | undefined> {
    const unwatch = onScreen ? this.pane.watch(() => this.wakeIn(REDRAW_MS)) : undefined;
    // Output from before the watch began is not reported.
    if (onScreen) this.wakeIn(REDRAW_MS);
    return this.changes.until([""], timeoutMs, signal, attempt).finally(unwatch);
  }

  /** Stops watching files. A pending `until` is still woken when the pane dies. */
  close(): void {
    this.closer.abort();
    for (const watcher of this.watchers.values()) watcher.close();
  }

  /** Claude Code takes a prompt before its MCP servers are up. That turn lacks our tools, and later ones must search. */
  private lacksTools(): boolean {
    if (this.report.hasTools !== false) return false;
    this.toolsDueAt ??= performance.now() + TOOLS_MS;
    if (performance.now() >= this.toolsDueAt) return false;
    this.wakeIn(REDRAW_MS);
    return true;
  }

  private refresh(): void {
    this.reportedState();
    this.announce();
  }

  announce(urgent?: boolean): void {
    this.changes.notifyAll();
    this.onChange?.(urgent);
  }

  private wakeIn(delayMs: number): void {
    this.redraw ??= setTimeout(() => {
      this.redraw = undefined;
      this.announce();
    }, delayMs).unref();
  }

  /** Watches the file's folder, because the file may be replaced or not be there yet. */
  watchFile(path: string): void {
    if (this.closing.aborted || this.watchers.has(path)) return;
    try {
      const watcher = watch(dirname(path), { persistent: false }, (_event, name) => {
        if (name === basename(path)) this.refresh();
      });
      watcher.on("error", () => this.watchers.delete(path));
      this.watchers.set(path, watcher);
    } catch {
      // The folder is not there yet, or the system is out of watches. Whoever is waiting looks again.
      this.wakeIn(REDRAW_MS);
    }
  }
}

export interface WaitOptions {
  timeoutMs?: number;
  onScreen?: boolean;
  signal: AbortSignal;
}
