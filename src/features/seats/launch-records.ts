import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";

/** What the home remembers of each seat's launches, for when both the tmux server and the node have been killed. */
export class LaunchRecords {
  constructor(private readonly home: string) {}

  /** The ids that mark the processes started for the seat since it was last stopped. */
  ids(seat: string): string[] {
    const file = this.path(seat, "ids");
    return existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  }

  /** False in a home that has only a backup's word for the seat. */
  wasLaunched(seat: string): boolean {
    return existsSync(this.path(seat, ""));
  }

  addId(seat: string, launchId: string): void {
    if (!this.ids(seat).includes(launchId)) this.append(this.path(seat, "ids"), `${launchId}\n`);
  }

  clearIds(seat: string): void {
    rmSync(this.path(seat, "ids"), { force: true });
  }

  /** The seat is in its rig, but no start of it has succeeded, so its first startup actions are still to be sent. */
  neverStarted(seat: string): boolean {
    return existsSync(this.path(seat, "never-started"));
  }

  setNeverStarted(seat: string, never: boolean): void {
    if (never) this.append(this.path(seat, "never-started"), "");
    else rmSync(this.path(seat, "never-started"), { force: true });
  }

  forget(seat: string): void {
    rmSync(this.path(seat, ""), { recursive: true, force: true });
  }

  private path(seat: string, file: string): string {
    return join(this.home, "launches", seat, file);
  }

  private append(file: string, text: string): void {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, text);
  }
}
