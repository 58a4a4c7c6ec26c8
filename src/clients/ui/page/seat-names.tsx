import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { OPERATOR, splitTriple } from "../../../api/names.js";
import { type Host, seatsOf } from "./mesh.js";

export const SEAT_LIST = "seats";

/** The suggestions for a field whose `list` is `SEAT_LIST`. */
export function SeatList({ hosts }: { hosts: Host[] }): JSX.Element {
  const names = hosts.flatMap((host) => seatsOf(host).map(({ name }) => (host.link ? `${name}@${host.name}` : name)));
  // There may be hundreds, and they seldom change.
  return useMemo(
    () => (
      <datalist id={SEAT_LIST}>
        {[OPERATOR, ...names].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    ),
    [names.join()],
  );
}

/** A typed name as a triple, which means the same on every host. A bare name is this host's, unless only one other has it. */
export function tripleOf(hosts: Host[], typed: string): string {
  const { seat, host: suffix } = splitTriple(typed.trim());
  if (!seat.includes("@")) return seat;
  if (suffix) return `${seat}@${hosts.find(({ link }) => link?.aliases.includes(suffix))?.id ?? suffix}`;
  const [only, another] = hosts.filter((host) => seatsOf(host).some(({ name }) => name === seat));
  return `${seat}@${(only && !another ? only : hosts[0])?.id}`;
}
