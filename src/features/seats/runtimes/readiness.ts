import type { Pane } from "../../../platform/tmux/pane.js";
import { OPTION } from "../../../platform/tmux/settings.js";

/** What shows that a program reads its input: it turned bracketed paste on, or has printed nothing for a second. */
export type ReadyWhen = "now" | "paste" | "paste-or-quiet";

const QUIET_MS = 1000;
const PASTE_ON = /\\033\[\?(?:\d+;)*2004(?:;\d+)*h/;

/** Text sent to a program that is still starting is lost or mangled. This knows when that time is over. */
export class Readiness {
  /** Settles when the program is ready, or on `close`. */
  readonly settled: Promise<void>;
  /** The sign that was seen; empty until then. It is kept on the pane, for the next node. */
  sign: string;
  close: () => void = () => {};

  constructor(pane: Pane, when: ReadyWhen, onReady: () => void) {
    this.sign = when === "now" ? when : pane.row.ready;
    this.settled = new Promise((resolve) => {
      if (this.sign || !pane.alive) return resolve();
      const ready = (sign: string): void => {
        this.sign = sign;
        // If this is lost, the next node waits for a quiet second.
        pane.host.run(["set-option", "-p", "-t", pane.row.id, OPTION.ready, sign]).catch(() => {});
        this.close();
        onReady();
      };
      // In a pane that was found running, paste may have been turned on while nobody watched.
      const quiet = when === "paste" && !pane.adopted ? undefined : setTimeout(ready, QUIET_MS, "quiet");
      let recent = "";
      const unwatch = pane.watch((output) => {
        recent = recent.slice(-64) + output;
        if (PASTE_ON.test(recent)) ready("paste");
        else quiet?.refresh();
      });
      this.close = () => {
        this.close = () => {};
        clearTimeout(quiet);
        unwatch();
        resolve();
      };
    });
  }
}
