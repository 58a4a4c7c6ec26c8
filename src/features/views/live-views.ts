import type { HostMap, MapRequest, MapSeat, PaneText, ScreenRequest } from "../../api/gen/rigmesh/v1/views.js";
import { isoTime } from "../../api/rpc.js";
import { sha256 } from "../../base/secrets.js";
import { Waiters } from "../../base/waiters.js";
import type { Store } from "../../platform/store/store.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { Seat } from "../seats/seat.js";
import type { Seats } from "../seats/seats.js";
import { seatVersion } from "../seats/seen.js";

/** No seat has this name. */
const MAP = "";
const SCREEN_LINES = 200;
/** A screen that keeps changing is read this often. */
const REDRAW_MS = 40;
/** Spans the gap between one long poll and the next. */
const LINGER_MS = 5000;

interface ScreenWatch {
  pane: Pane;
  readers: number;
  linger: NodeJS.Timeout;
  close(): void;
}

/** Answers long polls for what seats do and show. A screen is watched only while someone asks for it. */
export class LiveViews {
  readonly #news = new Waiters();
  readonly #screens = new Map<string, ScreenWatch>();

  constructor(
    private readonly seats: Seats,
    private readonly store: Store,
  ) {
    const { monitor, registry } = seats;
    monitor.on("change", () => this.#news.notify(MAP));
    registry.on("change", (name) => this.#news.notify(name));
    // A rig's edges can change while none of its seats does.
    registry.onSave.push(async (tx) => tx.afterCommit(() => this.#news.notify(MAP)));
  }

  async map(request: MapRequest, signal: AbortSignal): Promise<HostMap> {
    const { monitor, registry } = this.seats;
    if (!request.version) await monitor.lookedAt(registry.all().map(({ name }) => name));
    return this.#poll(MAP, request, signal, async () => ({
      rigs: registry.allRigs().map(({ name, plan }) => ({
        name,
        summary: plan.summary,
        edges: plan.edges,
        seats: registry.seatsOf(name).map((seat) => this.#describe(seat)),
      })),
    }));
  }

  async screen(request: ScreenRequest, signal: AbortSignal): Promise<PaneText> {
    const { registry } = this.seats;
    const name = request.seat;
    const watches = new Set<ScreenWatch>();
    try {
      return await this.#poll(name, request, signal, async () => {
        const { pane } = registry.requireSeat(name);
        if (!pane || pane.gone) return {};
        const watch = this.#watch(name, pane);
        if (!watches.has(watch)) watch.readers++;
        watches.add(watch);
        const text = await pane.capture(SCREEN_LINES).catch(async (error) => {
          await registry.refresh();
          if (pane.gone) return undefined;
          throw error;
        });
        return { text };
      });
    } finally {
      for (const watch of watches) if (--watch.readers === 0) watch.linger.refresh();
    }
  }

  async #poll<T>(
    key: string,
    { version: known, waitMs }: MapRequest,
    signal: AbortSignal,
    read: () => Promise<T>,
  ): Promise<T & { version: string }> {
    const current = async (): Promise<T & { version: string }> => {
      const value = await read();
      return { ...value, version: sha256(JSON.stringify(value)) };
    };
    const changed = await this.#news.until([key], waitMs, signal, async () => {
      const value = await current();
      return value.version === known ? undefined : value;
    });
    return changed ?? (await current());
  }

  #describe({ plan: { name, pod, logicalId, runtime }, status }: Seat): MapSeat {
    const { monitor } = this.seats;
    const seen = monitor.stateOf(name);
    const { state = status, since = this.store.clock.now() } = seen ?? monitor.stored.get(name) ?? {};
    const version = seatVersion(monitor, name);
    return { name, pod, logicalId, runtime, state, since: isoTime(since), ending: seen?.ending, version };
  }

  #watch(name: string, pane: Pane): ScreenWatch {
    const present = this.#screens.get(name);
    if (present?.pane === pane) return present;
    present?.close();
    let redraw: NodeJS.Timeout | undefined;
    const unwatch = pane.watch(() => {
      if (redraw) return;
      redraw = setTimeout(() => {
        redraw = undefined;
        this.#news.notify(name);
      }, REDRAW_MS).unref();
    });
    const watch: ScreenWatch = {
      pane,
      readers: 0,
      linger: setTimeout(() => watch.readers === 0 && watch.close(), LINGER_MS).unref(),
      close: () => {
        unwatch();
        if (this.#screens.get(name) === watch) this.#screens.delete(name);
      },
    };
    this.#screens.set(name, watch);
    return watch;
  }
}
