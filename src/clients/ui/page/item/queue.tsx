import type { JSX } from "preact";
import { ITEM_STATES, isOpen, OPEN_STATES } from "../../../../api/vocabulary.js";
import { type ItemLine, rowLimit } from "../../protocol.js";
import { words } from "../format.js";
import { Filter, More, Tabs } from "../lists.js";
import { allAnswered, useViews } from "../live.js";
import { openItems, useHost } from "../mesh.js";
import { Age, Badge, Empty, LastKnown, Troubles, useNow, Who } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { SEAT_LIST } from "../seat-names.js";

/** An item's own host has the last word, unless a copy has heard of a later change than was last read from there. */
function merge(lists: Array<{ host: string; items: ItemLine[] }>): ItemLine[] {
  const best = new Map<string, ItemLine>();
  for (const { host, items } of lists) {
    for (const item of items) {
      const key = `${item.host} ${item.qitemId}`;
      const order = item.tsUpdated.localeCompare(best.get(key)?.tsUpdated ?? "");
      if (order > 0 || (order === 0 && item.host === host)) best.set(key, item);
    }
  }
  return [...best.values()].sort((a, b) => b.tsCreated.localeCompare(a.tsCreated));
}

function Filters({ hosts, route }: PageProps): JSX.Element {
  const { params } = route;
  return (
    <div class="actions filters">
      <Filter route={route} param="destination" label="To seat" list={SEAT_LIST} />
      <Filter route={route} param="source" label="From seat" list={SEAT_LIST} />
      <select
        aria-label="Host"
        value={params.host ?? ""}
        onChange={({ currentTarget }) => location.assign(href("queue", { ...params, host: currentTarget.value }))}
      >
        <option value="">All hosts</option>
        {hosts.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
      <a class="button primary" href={href("new")}>
        New item
      </a>
    </div>
  );
}

function Row({ item, from }: { item: ItemLine; from: string | undefined }): JSX.Element {
  const { qitemId: id, state, priority, dueAt } = item;
  const now = useNow(dueAt && Date.parse(dueAt) > Date.now() ? 1000 : undefined);
  const stale = useHost(item.host)?.down;
  return (
    <tr>
      <td>
        <Badge state={state} />
      </td>
      <td class="wide">
        <div>
          <a href={href("item", { host: from, id })}>{item.title.trim() || id}</a>
          {priority !== "routine" && <Badge state={priority} />}
          {dueAt && Date.parse(dueAt) < now && <Badge state="overdue" />}
          {stale && <LastKnown />}
        </div>
      </td>
      <td data-label="to">
        <Who triple={`${item.destinationSession}@${item.host}`} />
      </td>
      <td data-label="from">
        <Who triple={item.sourceSession} />
      </td>
      <td>
        <Age at={item.tsCreated} />
      </td>
    </tr>
  );
}

export function QueuePage({ hosts, route }: PageProps): JSX.Element {
  const { host: only, state, limit } = route.params;
  const [destination, source] = [route.params.destination?.trim(), route.params.source?.trim()];
  const partial = [destination, source].find((name) => name && !/^[\w-]+(@[\w.-]+){1,2}$/.test(name));
  const filter = { state, limit, destination, source, livingOn: only };
  // Every host is asked, since one may hold copies of the items of another that is down.
  const readings = useViews("items", partial ? [] : hosts.map(({ id }) => ({ ...filter, host: id })));
  const isDown = (id: string): boolean => hosts.find((host) => host.id === id)?.down ?? true;
  const chosen = hosts.filter(({ id }) => !only || id === only);
  const lists = hosts.map(({ id: host }, index) => ({ host, items: readings[index]?.value?.entries ?? [] }));
  const items = merge(lists).filter(({ host }) => !only || host === only);
  const readFrom = (item: ItemLine): string | undefined =>
    (isDown(item.host) && lists.find(({ host, items }) => !isDown(host) && items.includes(item))?.host) || item.host;
  const count = (...states: string[]): number | undefined =>
    filter.destination || filter.source ? undefined : states.reduce((sum, state) => sum + openItems(chosen, state), 0);
  const tabs = [
    { label: "open", count: count(...OPEN_STATES) },
    ...[...OPEN_STATES, "overdue", ...ITEM_STATES.filter((state) => !isOpen(state)), "all"].map((value) => ({
      value,
      label: words(value),
      count: isOpen(value) ? count(value) : undefined,
    })),
  ];
  return (
    <div class="stack">
      <header class="heading">
        <h1>Queue</h1>
        <Filters hosts={hosts} route={route} />
      </header>
      <Tabs route={route} param="state" tabs={tabs} />
      <Troubles readings={readings} />
      <div class="panel scroller">
        {items.length > 0 && (
          <table>
            <thead>
              <tr>
                {["State", "Item", "To", "From", "Created"].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {items.slice(0, rowLimit(filter)).map((item) => (
                <Row key={`${item.host} ${item.qitemId}`} item={item} from={readFrom(item)} />
              ))}
            </tbody>
          </table>
        )}
        {partial && (
          <Empty title={`${partial} is not a seat's whole name`}>Go on typing, or choose one of the suggestions.</Empty>
        )}
        {items.length === 0 && readings.length > 0 && allAnswered(readings) && (
          <Empty title="No items here">
            An item is work that one seat owns. Choose another state above, or make one.
          </Empty>
        )}
        {(items.length > rowLimit(filter) || readings.some(({ value }) => value?.more)) && (
          <More route={route} command="rig queue list --all-hosts" />
        )}
      </div>
    </div>
  );
}
