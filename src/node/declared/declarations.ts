import { RigError } from "../../api/errors.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { explain } from "../../platform/store/database.js";

const RETRY: Backoff = { firstMs: 250, maxMs: 30_000 };

/** Something that the settings say should be so. */
export interface Declaration {
  /** As in "the peer http://hub:7433". */
  name: string;
  /** Makes it so, or throws. It must be safe to repeat. */
  fulfil(): Promise<void>;
}

/** Tries each declaration, on its own, until it succeeds once. After that the operator's commands decide. */
export class Declarations {
  readonly #problems = new Map<Declaration, string>();
  readonly #loops: Loop[] = [];
  #started = false;

  constructor(private readonly log: Log) {}

  /** Whether the node has started, and every declaration has succeeded. */
  get fulfilled(): boolean {
    return this.#started && this.#problems.size === 0;
  }

  start(declarations: Declaration[]): void {
    this.#started = true;
    for (const declaration of declarations) this.#pursue(declaration);
  }

  #pursue(declaration: Declaration): void {
    const { name } = declaration;
    let failures = 0;
    this.#problems.set(declaration, "The first try has not ended.");
    const loop: Loop = new Loop(name, this.log, async () => {
      try {
        await declaration.fulfil();
        this.#problems.delete(declaration);
        this.log.info({ declared: name }, "a declaration is fulfilled");
      } catch (thrown) {
        const { message, hint } = RigError.from(explain(thrown));
        const problem = `${message} ${hint}`;
        if (problem !== this.#problems.get(declaration))
          this.log.warn({ declared: name, problem }, "a declaration failed and will be retried");
        this.#problems.set(declaration, problem);
        loop.wakeIn(backoffMs(RETRY, ++failures));
      }
    });
    this.#loops.push(loop);
    loop.wake();
  }

  /** What has not succeeded yet, each with the reason. */
  pending(): string[] {
    return [...this.#problems].map(([{ name }, problem]) => `${name}: ${problem}`);
  }

  /** Does not wait: a try may hang on a silent peer or a slow agent, and the next start repeats one that was cut off. */
  stop(): void {
    for (const loop of this.#loops) void loop.stop();
  }
}
