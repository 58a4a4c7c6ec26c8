import { setTimeout as sleep } from "node:timers/promises";
import { RigError } from "../../../api/errors.js";
import { shellWords } from "../../../base/shell.js";
import { paint } from "../output.js";
import type { ThrowawayHost } from "./throwaway-host.js";

const WAIT_TIMEOUT_MS = 60_000;
const POLL_MS = 100;

/** Prints the demo. Every command that it shows is really run, and every pane really read. */
export class Narrator {
  /** Once `interrupted` has aborted, the next line or wait throws, so that the caller can clean up. */
  constructor(
    private readonly print: (line: string) => void,
    private readonly interrupted: AbortSignal,
  ) {}

  say(text: string, margin = ""): void {
    this.interrupted.throwIfAborted();
    this.print(text.replace(/^/gm, margin));
  }

  heading(text: string): void {
    this.say(`\n${paint("bold", text)}`);
  }

  box(title: string, text: string): void {
    this.say(paint("dim", `  ┌ ${title}`));
    this.say(text, paint("dim", "  │ "));
  }

  prompt(host: ThrowawayHost, command: string, seat?: string): void {
    this.say(`${paint("cyan", `${seat ?? "you"} on ${host.id} $`)} ${command}`);
  }

  /** Shows `rig ARGS` and what it prints. `seat` runs it as that seat. */
  async run(host: ThrowawayHost, args: string[], seat?: string): Promise<void> {
    this.prompt(host, `rig ${shellWords(args)}`, seat);
    this.say(await host.rig(args, seat), "  ");
  }

  /** Shows `rig ARGS` the first time that what it prints matches. */
  async runUntil(host: ThrowawayHost, args: string[], expected: RegExp): Promise<void> {
    const command = `rig ${shellWords(args)}`;
    const printed = await this.until(`${expected.source} in \`${command}\``, async () => {
      const text = await host.rig(args);
      return expected.test(text) ? text : undefined;
    });
    this.prompt(host, command);
    this.say(printed, "  ");
  }

  /** The first thing that `look` finds. */
  async until<T>(what: string, look: () => Promise<T | undefined>): Promise<T> {
    for (const deadline = performance.now() + WAIT_TIMEOUT_MS; performance.now() < deadline; await sleep(POLL_MS)) {
      this.interrupted.throwIfAborted();
      const found = await look();
      if (found !== undefined) return found;
    }
    throw new RigError("timeout", `The demo waited in vain for ${what}.`, "Run `rig doctor`.");
  }
}
