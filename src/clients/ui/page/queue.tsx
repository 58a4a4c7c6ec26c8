import type { JSX } from "preact";
import { ITEM_STATES, isOpen, OPEN_STATES } from "../../../api/vocabulary.js";
import type { ItemLine } from "../protocol.js";
import { words } from "./format.js";
import { useViews } from "./live.js";
import { type Host, openItems, seatsOf } from "./mesh.js";
import { Age, Badge, Empty, More, rowLimit, Tabs, Trouble, Who } from "./parts.js";
import { href, type Route } from "./route.js";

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

function Filters({ hosts, route: { params } }: { hosts: Host[]; route: Route }): JSX.Element {
  const set = (name: string) => (event: { currentTarget: { value: string } }) =>
    location.assign(href("queue", { ...params, [name]: event.currentTarget.value.trim() }));
  const seats = new Set(hosts.flatMap(seatsOf).map(({ name }) => name));
  return (
    <div class="actions">
      {Object.entries({ destination: "To seat", source: "From seat" }).map(([name, label]) => (
        <input
          key={name + params[name]}
          type="search"
          list="seats"
          aria-label={label}
          placeholder={label}
          defaultValue={params[name]}
          onChange={set(name)}
        />
      ))}
      <datalist id="seats">
        {["human@host", ...seats].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <select aria-label="Host" value={params.host ?? ""} onChange={set("host")}>
        <option value="">All hosts</option>
        {hosts.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

function Row({ item, from }: { item: ItemLine; from: string | undefined }): JSX.Element {
  const { qitemId: id, state, priority, dueAt } = item;
  return (
    <tr>
      <td>
        <Badge state={state} />
      </td>
      <td class="wide">
        <div>
          <a href={href("item", { host: from, id })}>{item.title.trim() || id}</a>
          {priority !== "routine" && <Badge state={priority} />}
          {dueAt && Date.parse(dueAt) < Date.now() && <Badge state="overdue" />}
        </div>
      </td>
      <td>
        <Who triple={`${item.destinationSession}@${item.host}`} />
      </td>
      <td>
        <Who triple={item.sourceSession} />
      </td>
      <td>
        <Age at={item.tsCreated} />
      </td>
    </tr>
  );
}

export function QueuePage({ hosts, route }: { hosts: Host[]; route: Route }): JSX.Element {
  const { host: only, ...filter } = route.params;
  // Every host is asked, since one may hold copies of the items of another that is down.
  const readings = useViews(
    "items",
    hosts.map(({ id }) => ({ ...filter, host: id })),
  );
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
  const troubles = new Map(readings.map((reading) => [reading.error?.message, reading]));
  return (
    <div class="stack">
      <header class="heading">
        <h1>Queue</h1>
        <Filters hosts={hosts} route={route} />
      </header>
      <Tabs route={route} param="state" tabs={tabs} />
      {[...troubles].map(([message, reading]) => (
        <Trouble key={message} reading={reading} />
      ))}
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
              {items.slice(0, rowLimit(route)).map((item) => (
                <Row key={`${item.host} ${item.qitemId}`} item={item} from={readFrom(item)} />
              ))}
            </tbody>
          </table>
        )}
        {items.length === 0 && readings[0]?.value && (
          <Empty title="No items here" command='rig queue create --destination SEAT --body "…"'>
            An item is work that one seat owns. Choose another state above, or make one.
          </Empty>
        )}
        {(items.length > rowLimit(route) || readings.some(({ value }) => value?.more)) && <More route={route} />}
      </div>
    </div>
  );
}
