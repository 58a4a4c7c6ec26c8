import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemClock } from "../../../base/clock.js";
import type { Signals, TurnEnd } from "../../seats/runtimes/signals.js";
import { JournalControl } from "../control.js";
import { record } from "../journal.js";
import { activityOn, CONTINUES_BY_ITSELF, footOf, inputOn } from "../screen.js";
import { changedAt, detailOf } from "../turns.js";
import { subagentsFolder } from "./conversations.js";
import { TranscriptTurns } from "./transcript-turns.js";

const LIMIT_DIALOG = /^[\s│❯]*\d\. Stop and wait for limit to reset/;
const RETRYING = /^\S (.*retrying.* attempt \d+\/\d+)/i;
/** How long the screen may lag behind the status file and the transcript. */
const DRAW_MS = 2000;

function subagentsChangedAt(transcript: string): number {
  const folder = subagentsFolder(transcript);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.reduce((latest, name) => Math.max(latest, changedAt(join(folder, name))), 0);
}

/** Claude Code takes no commands, so it is watched by its transcript and its screen, and steered with keys. */
export class ClaudeControl extends JournalControl {
  private readonly transcript = new TranscriptTurns();
  /** The notice of a retry is not on the screen all the time, so it stands until there is progress. */
  private retry?: { error: string; progressAt: number };

  override async signals(): Promise<Signals> {
    const { observer, transcript } = this;
    const { conversation, launchedAt = 0 } = observer.report;
    if (!conversation) return super.signals();
    // The folder is made for the first prompt.
    if (existsSync(dirname(conversation.file))) observer.watchFile(conversation.file);
    transcript.catchUp(conversation.file, launchedAt);
    if (transcript.turn) this.keep(transcript.turn);
    const { turn, reset } = observer.report;
    const progressAt = Math.max(transcript.progressAt, turn?.at ?? 0, reset?.at ?? 0, launchedAt);
    if (observer.reportedState() !== "running") return { progressAt, turn, reset };
    const retrying = await this.retryingSince(progressAt);
    return { progressAt: Math.max(progressAt, subagentsChangedAt(conversation.file)), turn, reset, retrying };
  }

  override async showsLimitDialog(): Promise<boolean> {
    return this.observer.reportedState() === "needs_input" && this.shows(LIMIT_DIALOG);
  }

  protected override async closeLimitNotice(): Promise<void> {
    const shown = async (): Promise<boolean> =>
      (await this.showsLimitDialog()) ||
      (this.observer.reportedState() === "idle" && (await this.shows(CONTINUES_BY_ITSELF)));
    const limited = (await this.signals()).turn?.outcome === "limited";
    if (!(await this.within(limited ? DRAW_MS : 0, shown))) return;
    await this.pane.press("Escape");
    await this.within(DRAW_MS, async () => !(await shown()) && !(await this.signals()).turn?.continues);
  }

  /** Escape before the model's first word leaves no trace in the transcript, and puts a typed prompt back as a draft. */
  protected override async endTurn(): Promise<boolean> {
    const { observer } = this;
    if (await this.showsLimitDialog()) await this.closeLimitNotice();
    if ((await observer.state()) === "idle") return true;
    const before = (await this.signals()).turn?.at;
    const draft = inputOn(await observer.screen());
    if (!(await super.endTurn())) return false;
    const traced = async (): Promise<boolean> => (await this.signals()).turn?.at !== before;
    const putBack = async (): Promise<boolean> => {
      const screen = await observer.screen();
      return draft === "" && activityOn(screen) === "idle" && inputOn(screen) !== "";
    };
    await this.within(DRAW_MS, async () => (await traced()) || putBack());
    if (await traced()) return true;
    if (await putBack()) {
      await this.pane.press("C-c");
      await this.within(DRAW_MS, async () => !(await putBack()));
    }
    this.keep({ at: systemClock.now(), outcome: "interrupted" });
    return true;
  }

  /** The next node reads only the transcript's end, which may no longer have the turn. */
  private keep(turn: TurnEnd): void {
    const { at = 0, continues } = this.observer.report.turn ?? {};
    const isNews = turn.at > at || (turn.at === at && turn.continues !== continues);
    if (isNews && this.pane.alive && !this.observer.closing.aborted) record(this.folder, { turn });
  }

  /** It retries for minutes, and says so nowhere but on its screen. */
  private async retryingSince(progressAt: number): Promise<string | undefined> {
    if (this.retry?.progressAt === progressAt) return this.retry.error;
    const [error] = footOf(await this.observer.screen()).flatMap((line) => RETRYING.exec(line)?.[1] ?? []);
    this.retry = error ? { error: detailOf(error), progressAt } : undefined;
    return this.retry?.error;
  }

  private async shows(pattern: RegExp): Promise<boolean> {
    return footOf(await this.observer.screen()).some((line) => pattern.test(line));
  }
}
