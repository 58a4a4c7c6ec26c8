import type { JSX } from "preact";
import type { ChainLink, ItemLine } from "../../protocol.js";
import { tone, words } from "../format.js";
import { useHost } from "../mesh.js";
import { Age, Panel, SeatName } from "../parts.js";
import { href } from "../route.js";

function Known({ item, current }: { item: ItemLine; current: string }): JSX.Element {
  const { qitemId: id, host, state } = item;
  const stale = useHost(host)?.down;
  return (
    <a
      class={`tile ${stale ? "plain stopped" : tone(state)}`}
      href={href("item", { host, id })}
      aria-current={id === current}
    >
      <b>
        <SeatName triple={`${item.destinationSession}@${host}`} />
      </b>
      <small>
        {stale && "last known: "}
        {words(state)} · <Age at={item.tsUpdated} />
      </small>
    </a>
  );
}

export function Chain({ chain, current }: { chain: ChainLink[]; current: string }): JSX.Element {
  return (
    <Panel title="Handoff chain">
      <ol class="chain">
        {chain.map(({ name, item }) => (
          <li key={name}>
            {item ? (
              <Known item={item} current={current} />
            ) : (
              <span class="tile warn stopped">
                <b>{name}</b>
                <small>not known: its host does not answer, or has archived it</small>
              </span>
            )}
          </li>
        ))}
      </ol>
    </Panel>
  );
}
