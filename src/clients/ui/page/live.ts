import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { parseJson } from "../../../base/json.js";
import { HEARTBEAT_MS, type Params, type Reading, type Views, withParams } from "../protocol.js";

const MOST_KEPT = 300;

/** Why the page is not live: it has no stream, or one that opens and then brings not one heartbeat. */
export type Loss = "unreachable" | "buffered";

/** Each query's latest reading, as JSON. */
const readings = new Map<string, string>();
const readers = new Set<{ queries: string[]; changed(): void }>();
let source: EventSource | undefined;
let address = "";
let lost: Loss | undefined;
let silence: ReturnType<typeof setTimeout> | undefined;

/** Readings come in bursts, and are drawn once a frame. */
const arrived = new Set<string>();

function announce(): void {
  for (const reader of readers) if (reader.queries.some((query) => arrived.has(query))) reader.changed();
  arrived.clear();
}

function setLost(now: Loss | undefined): void {
  if (lost === now) return;
  lost = now;
  for (const reader of readers) reader.changed();
}

/** A phone's connection can die with no error, and a browser does not retry one that a proxy has refused. */
function expectHeartbeat(otherwise: Loss): void {
  clearTimeout(silence);
  silence = setTimeout(() => {
    if (document.hidden) return;
    setLost(otherwise);
    address = "";
    connect();
  }, 3 * HEARTBEAT_MS);
}

/** A proxy that buffers may well pass on the headers and the first readings, so only a heartbeat clears it. */
function onOpen(): void {
  if (lost !== "buffered") setLost(undefined);
  expectHeartbeat("buffered");
}

function onHeartbeat(): void {
  setLost(undefined);
  expectHeartbeat("unreachable");
}

/** A browser allows six connections to an address, so a page has one stream, and a hidden page has none. */
function connect(): void {
  const queries = [...new Set([...readers].flatMap((reader) => reader.queries))].sort();
  const wanted = document.hidden ? "" : `live?${new URLSearchParams(queries.map((query) => ["q", query]))}`;
  if (wanted === address) return;
  address = wanted;
  source?.close();
  for (const query of readings.keys())
    if (readings.size > MOST_KEPT && !queries.includes(query)) readings.delete(query);
  if (!wanted) return;
  source = new EventSource(wanted);
  expectHeartbeat("unreachable");
  source.onopen = onOpen;
  source.addEventListener("alive", onHeartbeat);
  source.onerror = () => setLost("unreachable");
  source.onmessage = ({ data }: MessageEvent<string>) => {
    const [query = "", json = ""] = data.split("\n");
    if (readings.get(query) === json) return;
    readings.set(query, json);
    if (arrived.size === 0) requestAnimationFrame(announce);
    arrived.add(query);
  };
}
document.addEventListener("visibilitychange", connect);

function useQueries(queries: string[]): void {
  const [, changed] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => {
    const reader = { queries, changed };
    readers.add(reader);
    queueMicrotask(connect);
    return () => {
      readers.delete(reader);
      queueMicrotask(connect);
    };
  }, [queries.join()]);
}

/** One reading for each set of parameters. A reading is empty until its host has answered. */
export function useViews<Name extends keyof Views>(name: Name, each: Params[]): Array<Reading<Views[Name]>> {
  const queries = each.map((params) => withParams(name, params));
  useQueries(queries);
  const texts = queries.map((query) => readings.get(query) ?? "{}");
  return useMemo(() => texts.map((text) => parseJson(text)), [texts.join()]);
}

export function useView<Name extends keyof Views>(name: Name, params: Params = {}): Reading<Views[Name]> {
  return useViews(name, [params])[0] ?? {};
}

/** Whether an empty list can be believed. */
export function allAnswered(readings: Reading<unknown>[]): boolean {
  return readings.every(({ value, error }) => value && !error);
}

/** Set while nothing is heard from `rig ui` itself. */
export function useLost(): Loss | undefined {
  useQueries([]);
  return lost;
}
