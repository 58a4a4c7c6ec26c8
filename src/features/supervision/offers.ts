/** A nudge about a pool's item that went to one replica. */
export interface Offer {
  item: string;
  seat: string;
  at: number;
  /** For a replica on another host: when it was reminded, and whether the item's source has been told that it is stuck. */
  remindedAt?: number;
  told?: boolean;
}

export interface Replica {
  seat: string;
  /** It runs, nothing holds its messages, and its model works. */
  able: boolean;
  idle: boolean;
  hasClaim: boolean;
  /** When its last turn ended. */
  turnAt: number;
}

interface PoolView {
  /** The most urgent first, each with the time from which it may be offered. */
  pending: Array<{ id: string; from: number }>;
  claimed: string[];
  replicas: Replica[];
  /** How long a replica has to take what it was offered. */
  claimTimeoutMs: number;
}

interface PoolDecision {
  /** Oldest first. */
  offers: Offer[];
  added: Offer[];
  dueAt: number;
}

/**
 * Offers each pending item to an idle replica, and to the next if that one cannot take it or does not. No replica is
 * offered an item twice.
 */
export function decideOffers(before: Offer[], view: PoolView, now: number): PoolDecision {
  const pending = new Set(view.pending.map(({ id }) => id));
  const open = new Set([...pending, ...view.claimed]);
  const offers = before.filter(({ item }) => open.has(item));
  const free = new Map(view.replicas.flatMap((one) => (one.able && !one.hasClaim ? [[one.seat, one]] : [])));
  const standing = offers.filter(({ item, seat, at }) => {
    const replica = free.get(seat);
    return pending.has(item) && replica && replica.turnAt < at && now < at + view.claimTimeoutMs;
  });
  const made = new Set(offers.map(({ item, seat }) => `${item} ${seat}`));
  const answered = new Set(standing.map(({ item }) => item));
  const engaged = new Set(standing.map(({ seat }) => seat));
  // The one that has rested longest comes first, which spreads the work.
  const idle = [...free.values()].filter(({ idle }) => idle).sort((a, b) => a.turnAt - b.turnAt);

  const added: Offer[] = [];
  for (const { id, from } of view.pending) {
    if (answered.has(id) || from > now) continue;
    const replica = idle.find(({ seat }) => !engaged.has(seat) && !made.has(`${id} ${seat}`));
    if (!replica) continue;
    engaged.add(replica.seat);
    added.push({ item: id, seat: replica.seat, at: now });
  }
  const times = [
    ...[...standing, ...added].map(({ at }) => at + view.claimTimeoutMs),
    ...view.pending.map(({ from }) => from),
  ];
  return { offers: [...offers, ...added], added, dueAt: Math.min(...times.filter((time) => time > now)) };
}
