export interface Backoff {
  firstMs: number;
  /** The pause stops doubling here, or at `firstMs` if that is longer. */
  maxMs: number;
  /** Shortens each pause by up to half, at random, so that callers who failed together do not retry together. */
  jitter?: boolean;
}

/** The pause before the next try, after `failures` failures in a row. */
export function backoffMs({ firstMs, maxMs, jitter }: Backoff, failures: number): number {
  const doublings = Math.min(Math.max(failures - 1, 0), 30);
  const pauseMs = Math.min(firstMs * 2 ** doublings, Math.max(firstMs, maxMs));
  return jitter ? pauseMs * (1 - Math.random() / 2) : pauseMs;
}
