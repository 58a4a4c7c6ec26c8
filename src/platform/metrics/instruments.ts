import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { Log } from "../../base/log.js";
import { explain } from "../store/database.js";

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10];
/** Well inside Prometheus's default scrape timeout of 10 s. */
const READ_TIMEOUT_MS = 3000;

/** A label's value and its reading. */
export type Reading = [labelValue: string, value: number];

interface Spec {
  name: `rig_${string}`;
  help: string;
  /** Its values must come from a fixed list or the registry of hosts, never from users' text. */
  label?: string;
}

/** Makes metrics. Gauges are read when a scrape asks, so a node that nobody scrapes does no work for them. */
export class Instruments {
  constructor(
    private readonly registry: Registry,
    private readonly log: Log,
  ) {}

  /** A gauge that cannot be read is left out of that scrape: the others are needed most during an outage. */
  gauge(spec: Spec, read: () => number | Reading[] | Promise<number | Reading[]>): void {
    const gauge: Gauge = new Gauge({
      ...this.#configuration(spec),
      collect: async () => {
        const readings = await inTime(read).catch((error): Reading[] => {
          this.log.debug({ err: explain(error), metric: spec.name }, "a metric could not be read");
          return [];
        });
        gauge.reset();
        if (typeof readings === "number") gauge.set(readings);
        else if (spec.label) for (const [name, value] of readings) gauge.set({ [spec.label]: name }, value);
        else gauge.remove({});
      },
    });
  }

  /** The series for `known` label values start at 0, so that `rate` sees their first rise. */
  counter(spec: Spec, known: readonly string[] = []): Counter {
    const counter = new Counter(this.#configuration(spec));
    for (const value of known) counter.labels(value).inc(0);
    return counter;
  }

  /** A counter that something else keeps. */
  total(spec: Spec, read: () => number): void {
    const counter: Counter = new Counter({
      ...this.#configuration(spec),
      collect: () => {
        counter.reset();
        counter.inc(read());
      },
    });
  }

  histogram(spec: Spec, buckets: number[] = SECONDS): Histogram {
    return new Histogram({ ...this.#configuration(spec), buckets });
  }

  #configuration({ name, help, label }: Spec): {
    name: string;
    help: string;
    labelNames: string[];
    registers: Registry[];
  } {
    return { name, help, labelNames: label ? [label] : [], registers: [this.registry] };
  }
}

async function inTime<T>(read: () => T | Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(new Error("it took too long")), READ_TIMEOUT_MS);
  });
  try {
    return await Promise.race([read(), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** The age of the oldest of something is 0 when there is none. */
export function secondsSince(timeMs: number | undefined): number {
  return timeMs === undefined ? 0 : Math.max(Date.now() - timeMs, 0) / 1000;
}
