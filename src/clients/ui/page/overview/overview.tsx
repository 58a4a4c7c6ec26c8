import type { JSX } from "preact";
import { Needs } from "../alerts/needs.js";
import { plural, seatState, tone, words } from "../format.js";
import { Filter } from "../lists.js";
import { type Host, openItems, seatsOf } from "../mesh.js";
import { Age, Badge, Empty, LastKnown } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { Rig } from "./rig.js";
import { Undelivered } from "./undelivered.js";

const SEAT_STATES = ["working", "idle", "up", "starting", "needs_input", "exited", "stopped"];

function Link({ host: { link, down, unknown } }: { host: Host }): JSX.Element {
  if (!link) return <span class="faint">this host</span>;
  return (
    <>
      {down && !unknown && link.lastSeen && (
        <span class="faint">
          last seen <Age at={link.lastSeen} />
        </span>
      )}
      {!down && link.rttMs !== undefined && <span class="faint">{link.rttMs.toFixed(1)} ms</span>}
      <span class={link.backlog > 0 ? "backlog" : "faint"}>backlog {link.backlog.toLocaleString()}</span>
    </>
  );
}

function HostCard({ host, search }: { host: Host; search: string }): JSX.Element {
  const { id, name, down, unknown, map, link } = host;
  const rigs = (map?.rigs ?? []).map((rig) => ({
    rig,
    shown: rig.seats.filter((seat) =>
      `${seat.name}@${name} ${words(seatState(seat.state))}`.toLowerCase().includes(search),
    ),
  }));
  return (
    <section class={`host ${down ? "down" : "up"}`} aria-label={`host ${id}`}>
      <header>
        <h2>{name}</h2>
        {name !== id && <span class="faint">{id}</span>}
        <Badge state={unknown ? "unknown" : down ? "down" : "up"} />
        <Link host={host} />
        {down && (map ? <LastKnown /> : <span class="stale">Not seen since the dashboard started</span>)}
      </header>
      <div class="rigs">
        {rigs.map(({ rig, shown }) => shown.length > 0 && <Rig key={rig.name} host={host} rig={rig} shown={shown} />)}
        {map?.rigs.length === 0 && (
          <Empty title="No rigs yet" command={link ? `rig up FILE --host ${name}` : "rig up FILE"}>
            A rig is a team of seats. <code>rig specs</code> lists some to start from.
          </Empty>
        )}
        {rigs.length > 0 && rigs.every(({ shown }) => shown.length === 0) && <p class="faint">No seat here matches.</p>}
      </div>
    </section>
  );
}

function Summary({ hosts }: { hosts: Host[] }): JSX.Element {
  const up = hosts.filter(({ down }) => !down);
  const blind = hosts[0]?.down;
  const states = (blind ? hosts : up).flatMap(seatsOf).map(({ state }) => seatState(state));
  return (
    <div class="summary">
      <div>
        <b>
          {blind ? "?" : up.length}
          <span class="faint"> / {hosts.length}</span>
        </b>
        hosts up
      </div>
      {["pending", "in-progress", "blocked"].map((state) => (
        <a key={state} href={href("queue", { state })}>
          <b>{openItems(hosts, state).toLocaleString()}</b>
          {words(state)}
          {up.length < hosts.length && <i>as last known</i>}
        </a>
      ))}
      <div class="census">
        <ul>
          <li>
            <strong>{plural(states.length, "seat")}</strong>
          </li>
          {SEAT_STATES.filter((state) => states.includes(state)).map((state) => (
            <li key={state} class={`dotted ${tone(state)}`}>
              {states.filter((other) => other === state).length} {words(state)}
            </li>
          ))}
        </ul>
        <div class="meter">
          {SEAT_STATES.map((state) => {
            const flexGrow = states.filter((other) => other === state).length;
            return flexGrow > 0 && <span key={state} class={tone(state)} style={{ flexGrow }} />;
          })}
        </div>
      </div>
    </div>
  );
}

export function Overview({ hosts, route }: PageProps): JSX.Element {
  const search = route.params.find?.trim().toLowerCase() ?? "";
  return (
    <div class="overview">
      <div class="stack">
        <Needs hosts={hosts} route={route} />
        <Undelivered hosts={hosts} route={route} />
      </div>
      <div class="stack">
        <Summary hosts={hosts} />
        <header class="heading">
          <h1>Mesh</h1>
          <Filter route={route} param="find" label="Find a seat" placeholder="Find a seat by name or state" />
        </header>
        <div class="hosts">
          {hosts.map((host) => (
            <HostCard key={host.id} host={host} search={search} />
          ))}
        </div>
      </div>
    </div>
  );
}
