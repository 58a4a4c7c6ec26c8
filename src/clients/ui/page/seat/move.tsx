import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { parseSeat } from "../../../../api/names.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls } from "../acting/action.js";
import type { Host } from "../mesh.js";
import { Panel } from "../parts.js";
import { href } from "../route.js";
import { carryDraft } from "./composer.js";
import type { SeatProps } from "./place.js";

export function Move({ hosts, host, seat }: SeatProps): JSX.Element | null {
  const acting = useActing();
  const [chosen, setChosen] = useState("");
  const [now, setNow] = useState(false);
  const others = hosts.filter(({ id }) => id !== host);
  const to = others.find(({ id }) => id === chosen) ?? others[0];
  if (!to) return null;
  // This host can fetch a seat of its own rig back without letting the seat's host manage it.
  const ours = hosts[0]?.map?.rigs.some(({ name }) => name === parseSeat(seat).rig);
  const page = location.hash;
  return (
    <Panel
      title="Move"
      aside={acting.busy && <span class="dotted busy faint">on its way, once its turn has ended</span>}
    >
      <div class="padded">
        <Controls acting={acting}>
          <select aria-label="To host" value={to.id} onChange={({ currentTarget }) => setChosen(currentTarget.value)}>
            {others.map(({ id, name, down }) => (
              <option key={id} value={id}>
                {down ? `${name} (down)` : name}
              </option>
            ))}
          </select>
          <label class="reason">
            <input type="checkbox" checked={now} onChange={() => setNow(!now)} /> Interrupt its turn
          </label>
          <Button
            acting={acting}
            action="move"
            params={{ host: ours ? undefined : host, name: seat, to: to.id, now: now ? "yes" : undefined }}
            seen={{ subject: seat, version: host }}
            confirm={`Move ${seat} to ${to.name}, with its conversation and its work?`}
            done={`${seat} has moved to ${to.name}.`}
            onDone={() => {
              carryDraft(seat, host, to.id);
              if (location.hash === page) location.replace(href("seat", { host: to.id, seat }));
            }}
          >
            Move
          </Button>
        </Controls>
      </div>
    </Panel>
  );
}

/** For an old link, or a page that was open during a move. `now` is the hosts that have a seat of this name. */
export function Moved({ host, seat, now }: SeatProps & { now: Host[] }): JSX.Element {
  return (
    <div class="panel empty">
      <strong>This seat is not on this host</strong>
      {now.map(({ id, name }) => (
        <a key={id} class="button" href={href("seat", { host: id, seat })} onClick={() => carryDraft(seat, host, id)}>
          Open it on {name}
        </a>
      ))}
    </div>
  );
}
