import type { JSX } from "preact";
import { isMergeOpen, mergeStanding, shortCommit } from "../../../../api/client/merges.js";
import type { Merge } from "../../../../api/gen/rigmesh/v1/merges.js";
import { splitTriple } from "../../../../api/names.js";
import { groupBy } from "../../../../base/collections.js";
import { rowLimit } from "../../protocol.js";
import { plural } from "../format.js";
import { More } from "../lists.js";
import { allAnswered, useViews } from "../live.js";
import { useHost } from "../mesh.js";
import { Age, Badge, Empty, Hint, HostName, LastKnown, Panel, Troubles, Who } from "../parts.js";
import { href, type PageProps } from "../route.js";

/** Those in these states have their turn in the order of the list. */
const IN_LINE = ["queued", "checking", "waiting"];

/** The latest word on each entry, in the order that its queue's host gives. */
function joinLists(lists: Array<{ host: string; entries: Merge[] }>): Merge[] {
  const all = lists.flatMap(({ host, entries }) => entries.map((entry) => ({ entry, isCopy: entry.host !== host })));
  const latest = new Map<string, Merge>();
  for (const { entry } of all.sort((a, b) => Number(a.isCopy) - Number(b.isCopy))) {
    const known = latest.get(entry.id);
    // An entry that is being sent has the time of another host's clock.
    if (!known || (entry.state !== "sending" && entry.updatedAt > known.updatedAt)) latest.set(entry.id, entry);
  }
  return [...latest.values()];
}

export function Standing({ entry, ahead = 0 }: { entry: Merge; ahead?: number }): JSX.Element {
  const behind = entry.state === "queued" && ahead > 0 ? ` It is behind ${plural(ahead, "other change")}.` : "";
  return <Hint text={`This change ${mergeStanding(entry)}${behind}`} />;
}

function Row({ entry, ahead }: { entry: Merge; ahead?: number }): JSX.Element {
  const { id, host, state, title, commit, author, item } = entry;
  const isOpen = isMergeOpen(entry);
  const stale = useHost(host)?.down && isOpen;
  return (
    <li>
      <header>
        <Badge state={state} />
        <a class="title" href={href("merge", { host, id })}>
          {title || shortCommit(commit)}
        </a>
        {stale && <LastKnown />}
        <Age at={isOpen ? entry.createdAt : entry.updatedAt} />
      </header>
      <p class="details">
        <Who triple={author} />
        <code>{shortCommit(commit)}</code>
        {!isOpen && <span>{entry.rig}</span>}
        {item && <ItemLink entry={entry} />}
      </p>
      <p class="reason">
        <Standing entry={entry} ahead={ahead} />
      </p>
    </li>
  );
}

/** The item that a change was made for is its author's. */
export function ItemLink({ entry: { item, author } }: { entry: Merge }): JSX.Element {
  return (
    <a class="link" href={href("item", { host: splitTriple(author).host, id: item })}>
      {item}
    </a>
  );
}

export function MergesPage({ hosts, route }: PageProps): JSX.Element {
  const { limit } = route.params;
  const readings = useViews(
    "merges",
    hosts.map(({ id }) => ({ host: id, limit })),
  );
  const all = joinLists(hosts.map(({ id }, index) => ({ host: id, entries: readings[index]?.value?.entries ?? [] })));
  const queues = groupBy(all.filter(isMergeOpen), ({ rig, host }) => `${rig} ${host}`);
  const ended = all.filter((entry) => !isMergeOpen(entry)).sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  return (
    <div class="stack narrow">
      <header class="heading">
        <h1>Merges</h1>
      </header>
      <Troubles readings={readings} />
      {[...queues].map(([key, entries]) => (
        <Panel
          key={key}
          title={`Queue of ${entries[0]?.rig}`}
          aside={
            <span class="faint">
              on <HostName id={entries[0]?.host} />
            </span>
          }
        >
          <ol class="rows">
            {entries.map((entry, index) => (
              <Row
                key={entry.id}
                entry={entry}
                ahead={entries.slice(0, index).filter(({ state }) => IN_LINE.includes(state)).length}
              />
            ))}
          </ol>
        </Panel>
      ))}
      {queues.size === 0 && allAnswered(readings) && (
        <div class="panel">
          <Empty title="No change is in a queue" command="rig merge">
            A rig that has <code>merge</code> in its file checks its seats' changes, and lands them one at a time.
          </Empty>
        </div>
      )}
      {ended.length > 0 && (
        <Panel title="Ended">
          <ul class="rows">
            {ended.slice(0, rowLimit({ limit })).map((entry) => (
              <Row key={entry.id} entry={entry} />
            ))}
          </ul>
          {(ended.length > rowLimit({ limit }) || readings.some(({ value }) => value?.more)) && (
            <More route={route} command="rig merge ls --all-hosts" />
          )}
        </Panel>
      )}
    </div>
  );
}
