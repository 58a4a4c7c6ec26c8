import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { MapRig, MapSeat } from "../../../../api/gen/rigmesh/v1/views.js";
import { parseSeat } from "../../../../api/names.js";
import { groupBy } from "../../../../base/collections.js";
import { plural, seatState, tone, words } from "../format.js";
import { Diagram, tileWidth } from "../graph.js";
import type { Shape } from "../layout.js";
import type { Host } from "../mesh.js";
import { href } from "../route.js";

/** Beyond this a graph is too large to read, and seats are drawn as tiles. */
const MOST_IN_A_GRAPH = 30;
const SEAT = { width: 124, height: 42, gap: 4 };
const REPLICAS_A_COLUMN = 3;

function memberOf({ name, pod }: MapSeat): string {
  return parseSeat(name).member.slice(pod.length + 1);
}

function SeatTile({ host, seat }: { host: Host; seat: MapSeat }): JSX.Element {
  const state = seatState(seat.state);
  const pending = host.counts?.pendingBySeat[seat.name];
  const label = `${seat.name}, ${words(state)}${pending ? `, ${pending} pending` : ""}`;
  // There may be hundreds, and one changes at a time.
  return useMemo(
    () => (
      <a
        class={`tile ${tone(state)} ${state}`}
        href={href("seat", { host: host.id, seat: seat.name })}
        aria-label={label}
        title={`${label} (${seat.runtime})`}
      >
        <b>{memberOf(seat)}</b>
        <small>{words(state)}</small>
        {pending && <span class="count">{pending.toLocaleString()}</span>}
      </a>
    ),
    [label, seat.runtime],
  );
}

function shapeOf(members: Map<string, MapSeat[]>, { edges }: MapRig): Shape {
  const span = (count: number, size: number): number => count * (size + SEAT.gap) - SEAT.gap;
  const pairs = new Map<string, Shape["edges"][number]>();
  for (const { from, to, kind } of edges.filter(({ from, to }) => members.has(from) || members.has(to))) {
    const other = pairs.get(`${from} ${to}`);
    const label = [other?.label, words(kind).replace(/ (to|with)$/, "")].filter(Boolean).join(", ");
    pairs.set(`${from} ${to}`, { from, to, label, dashed: other?.dashed !== false && kind !== "delegates_to" });
  }
  const ends = new Set([...pairs.values()].flatMap(({ from, to }) => [from, to]));
  const elsewhere = [...ends]
    .filter((id) => !members.has(id))
    .map((id) => ({ id, width: tileWidth(id, SEAT.width), height: SEAT.height }));
  const here = [...members].map(([id, replicas]) => ({
    id,
    group: replicas[0]?.pod,
    width: span(
      Math.ceil(replicas.length / REPLICAS_A_COLUMN),
      Math.max(...replicas.map((seat) => tileWidth(memberOf(seat), SEAT.width))),
    ),
    height: span(Math.min(replicas.length, REPLICAS_A_COLUMN), SEAT.height),
  }));
  return { direction: "TB", edges: [...pairs.values()], nodes: [...here, ...elsewhere] };
}

/** The far end of an edge of a rig that spans hosts. */
function Elsewhere({ id }: { id: string }): JSX.Element {
  return (
    <span class="tile plain elsewhere">
      <b>{id}</b>
      <small>on another host</small>
    </span>
  );
}

/** `shown` is the seats that match the search. */
export function Rig({ host, rig, shown }: { host: Host; rig: MapRig; shown: MapSeat[] }): JSX.Element {
  const tiles = (seats: MapSeat[] = []): JSX.Element[] =>
    seats.map((seat) => <SeatTile key={seat.name} host={host} seat={seat} />);
  const members = groupBy(shown, (seat) => seat.logicalId);
  const whole = shown.length === rig.seats.length;
  const crowded = shown.length > MOST_IN_A_GRAPH;
  return (
    <article class={crowded ? "rig crowded" : "rig"} aria-label={`rig ${rig.name}`}>
      <h3 title={rig.summary}>
        {rig.name} <span class="faint">{plural(rig.seats.length, "seat")}</span>
      </h3>
      {whole && !crowded && rig.edges.length > 0 ? (
        <Diagram
          shape={shapeOf(members, rig)}
          draw={(id) => (members.has(id) ? tiles(members.get(id)) : <Elsewhere id={id} />)}
        />
      ) : (
        [...groupBy(shown, (seat) => seat.pod)].map(([pod, seats]) => (
          <div key={pod} class="group">
            <span>{pod}</span>
            {tiles(seats)}
          </div>
        ))
      )}
      {crowded && rig.edges.length > 0 && (
        <details>
          <summary>{plural(rig.edges.length, "edge")}</summary>
          <pre>{rig.edges.map(({ from, kind, to }) => `${from} ${words(kind)} ${to}`).join("\n")}</pre>
        </details>
      )}
    </article>
  );
}
