import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Environment } from "../../api/environment.js";
import { MaskablePieces } from "../../base/lines.js";
import { Masker } from "../../base/masker.js";

/** What the node asks of the program in an agent's pane. */
export interface PaneOrder {
  launchId: string;
  argv: [string, ...string[]];
  cwd: string;
  env: Environment;
  log: string;
  /** To mask in the log. */
  secrets: string[];
}

/** Where the program in the pane leaves the agent's exit status, which tmux may miss or be too frozen to tell. */
export function exitFile(socket: string, launchId: string): string {
  return join(dirname(socket), `${launchId}.exit`);
}

/** Turns what a terminal was sent into plain, masked text, wherever the pieces were cut. */
export class LogText {
  readonly #masker: Masker;
  readonly #pieces: MaskablePieces;

  constructor(secrets: string[]) {
    this.#masker = new Masker(secrets);
    this.#pieces = new MaskablePieces(this.#masker.forms);
  }

  /** The text that can now be written. The end of an unfinished line is held back: it may be the start of a secret. */
  add(piece: string): string {
    return this.#clean(this.#pieces.add(piece));
  }

  end(): string {
    const rest = this.#clean(this.#pieces.end());
    return rest ? `${rest}\n` : "";
  }

  #clean(text: string): string {
    return this.#masker.text(stripVTControlCharacters(text).replace(/\r{1,8}\n/g, "\n"));
  }
}
