import { isDeepStrictEqual } from "node:util";
import { type MovedSeat, MovedSeatsRecord } from "../../api/gen/rigmesh/v1/layouts.js";
import { LIMITS } from "../../api/limits.js";
import { indexBy } from "../../base/collections.js";
import { sha256 } from "../../base/secrets.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import type { RecordKind } from "../hosts/records.js";
import type { Layout, Move } from "./layout.js";
import { movedSeats } from "./tables.js";

const MOVED_SEATS: RecordKind<MovedSeatsRecord> = { name: "rig.moved", codec: MovedSeatsRecord, work: false };

/** By host, and then by seat. */
type Statements = Map<string, Map<string, MovedSeat>>;

/**
 * Lets a host outside a rig find a seat that has moved, without the host that it has left. Each of the rig's hosts
 * speaks only for itself: which moved seats it has an address for, and which of those are with it. Two hosts mean the
 * same seat if they give the same proof, so none can take over or redirect another's.
 */
export class MovedSeats {
  /** Called inside the transaction that learns of a later place. `hosts` are all that have an address for the seat. */
  readonly onMove: Array<(tx: Transaction, move: Move, hosts: string[]) => Promise<void>> = [];
  #known: Statements = new Map();

  constructor(private readonly mesh: Mesh) {
    mesh.handlers.register(MOVED_SEATS, {
      receive: async (tx, peer, arrivals) => {
        for (const { record } of arrivals) await this.#receive(tx, peer.id, record.seats.slice(0, LIMITS.seatsPerHost));
        return [];
      },
    });
    mesh.membership.onRemove.push((tx, host) => this.#receive(tx, host, []));
  }

  /** Reads them as they are in `tx`, and keeps them once that has committed. */
  async load(tx: Transaction): Promise<Statements> {
    const rows = await tx.db.select().from(movedSeats);
    const known = new Map(rows.map(({ host, seats }) => [host, indexBy(seats, ({ name }) => name)]));
    tx.afterCommit(() => {
      this.#known = known;
    });
    return known;
  }

  /** The move to the last linked host known to have had the seat whose address is `host`. That host passes work on if it no longer has. */
  find(seat: string, host: string): Move | undefined {
    return this.#known.size === 0 ? undefined : lastPlace(this.#known, seat, host)?.move;
  }

  /** Tells these hosts of the moved seats in `layouts`, unless that is what they were told for `before`. */
  tell(tx: Transaction, hosts: string[], layouts: Layout[], before: Layout[]): void {
    for (const host of hosts) {
      const seats = this.#statement(layouts, host);
      if (!isDeepStrictEqual(seats, this.#statement(before, host)))
        this.mesh.report(tx, host, MOVED_SEATS, "", { seats });
    }
  }

  #statement(layouts: Layout[], listener: string): MovedSeat[] {
    return layouts
      .filter(({ hosts }) => !hosts.includes(listener))
      .flatMap((layout) => {
        // Only the rig's hosts know its id, and what one listener learns is of no use with another.
        const proof = sha256(`${layout.stored.id} ${listener}`);
        return layout.seats.flatMap(({ name, host }) => {
          const epoch = layout.epochOf(name);
          return epoch === 0 ? [] : { name, proof, epoch: host === this.mesh.self.id ? epoch : 0 };
        });
      });
  }

  async #receive(tx: Transaction, host: string, given: MovedSeat[]): Promise<void> {
    const before = await this.load(tx);
    const seats = given.map((seat) => {
      const last = before.get(host)?.get(seat.name);
      return last?.proof === seat.proof && last.epoch > seat.epoch ? last : seat;
    });
    tx.delete(movedSeats, host);
    if (seats.length > 0) tx.insert(movedSeats, { host, seats });
    const after = await this.load(tx);
    tx.deferLaterWrites();
    for (const { name } of seats) {
      const place = lastPlace(after, name, host);
      if (place && !isDeepStrictEqual(place, lastPlace(before, name, host)))
        for (const hook of this.onMove) await hook(tx, place.move, place.hosts);
    }
  }
}

function lastPlace(known: Statements, name: string, address: string): { move: Move; hosts: string[] } | undefined {
  const proof = known.get(address)?.get(name)?.proof;
  if (proof === undefined) return undefined;
  const moves = [...known].flatMap(([host, seats]) => {
    const seat = seats.get(name);
    return seat?.proof === proof ? { name, host, epoch: seat.epoch } : [];
  });
  const [move] = moves.toSorted((a, b) => b.epoch - a.epoch);
  return move && move.epoch > 0 ? { move, hosts: moves.map(({ host }) => host).sort() } : undefined;
}
