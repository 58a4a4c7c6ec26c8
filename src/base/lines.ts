/** Joins chunks into lines. Of a line longer than `most` it gives the start, marked as cut, and drops the rest. */
export class Lines {
  #start = "";
  #cut = false;

  constructor(
    private readonly most: number,
    private readonly onLine: (line: string, cut: boolean) => void,
  ) {}

  write(chunk: string): void {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) this.#endLine();
      if (this.#cut) continue;
      this.#start += piece;
      this.#cut = this.#start.length > this.most;
      if (this.#cut) this.onLine(this.#start.slice(0, this.most), true);
    }
  }

  /** A last line needs no line break. */
  end(): void {
    if (this.#start !== "") this.#endLine();
  }

  #endLine(): void {
    if (!this.#cut) this.onLine(this.#start.replace(/\r$/, ""), false);
    this.#start = "";
    this.#cut = false;
  }
}

const LONGEST_HELD = 65_536;
/** Room for a terminal's escape sequences inside or around a secret. */
const MARGIN = 256;

/** Passes all text on unchanged, in pieces that can each be masked alone: whole lines, or a long one cut between secrets. */
export class MaskablePieces {
  #held = "";

  /** `forms` are a `Masker`'s, longest first. */
  constructor(private readonly forms: string[]) {}

  /** The text that can now be passed on. */
  add(chunk: string): string {
    const lineEnd = chunk.lastIndexOf("\n") + 1;
    const lines = lineEnd > 0 ? this.#held.length + lineEnd : 0;
    this.#held += chunk;
    const kept = (this.forms[0]?.length ?? 0) + MARGIN;
    const end = this.#held.length - lines < LONGEST_HELD + kept ? lines : this.#cutBefore(this.#held.length - kept);
    const piece = this.#held.slice(0, end);
    this.#held = this.#held.slice(end);
    return piece;
  }

  end(): string {
    const rest = this.#held;
    this.#held = "";
    return rest;
  }

  #cutBefore(most: number): number {
    for (let at = most, was = -1; ; ) {
      if (/[\ud800-\udbff]/.test(this.#held.charAt(at - 1))) at--;
      // Secrets that overlap without end must not make it hold everything.
      if (at === was || at < most - LONGEST_HELD / 2) return Math.max(at, 0);
      was = at;
      for (const form of this.forms) {
        const start = this.#held.indexOf(form, at - form.length + 1);
        if (start >= 0 && start < at) at = start;
      }
    }
  }
}
