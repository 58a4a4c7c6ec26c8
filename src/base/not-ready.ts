/** "Not now", as opposed to a failure: synchronous work needs a result that is being made elsewhere. */
export class NotReady extends Error {
  constructor(readonly ready: Promise<void>) {
    super("a result is not ready yet");
  }
}

/** Runs `work` again whenever it throws `NotReady`, so it must be safe to repeat. */
export async function untilReady<T>(work: () => T | Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof NotReady)) throw error;
      await error.ready;
    }
  }
}
