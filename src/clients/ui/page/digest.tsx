import type { JSX } from "preact";
import type { Digest, Happenings } from "../../../api/client/digest.js";
import { formatCost } from "../../../api/client/usage.js";
import { plural } from "./format.js";
import { Gaps } from "./gaps.js";
import { Filter, Tabs } from "./lists.js";
import { useView } from "./live.js";
import { Age, Hint, HostName, Panel, Trouble } from "./parts.js";
import { href, type PageProps } from "./route.js";

const WINDOWS = [
  { value: "1h", label: "1 hour" },
  { value: "12h", label: "12 hours" },
  { value: "24h", label: "24 hours" },
  { value: "3d", label: "3 days" },
  { value: "7d", label: "7 days" },
  { value: "30d", label: "30 days" },
];

function pageOf({ noun, host, subject }: Happenings["lines"][number]): string | undefined {
  if (["item", "run", "merge"].includes(noun)) return href(noun, { host, id: subject });
  return subject.includes("@") ? href("seat", { host, seat: subject }) : undefined;
}

function Happened({ title, part: { counts, lines } }: { title: string; part: Happenings }): JSX.Element {
  const unlisted =
    Object.values(counts).reduce((sum, count) => sum + count, 0) - lines.reduce((sum, { times }) => sum + times, 0);
  const summary = Object.entries(counts).map(([noun, count]) => plural(count, noun));
  return (
    <Panel title={title} aside={<span class="faint">{summary.join(", ") || "nothing"}</span>}>
      <ul class="rows">
        {lines.map((line) => (
          <li key={`${line.host} ${line.noun} ${line.subject}`}>
            <a class="text" href={pageOf(line)}>
              {line.times > 1 && `${line.times} times; last: `}
              {line.text}
            </a>
            <p class="details">
              <span>
                {line.subject} on <HostName id={line.host} />
              </span>
              <Age at={line.at} />
            </p>
          </li>
        ))}
      </ul>
      {unlisted > 0 && <p class="more">And {unlisted.toLocaleString()} earlier, which are counted but not listed.</p>}
    </Panel>
  );
}

function Open({ count, alerts }: Digest["needsYou"]): JSX.Element {
  return (
    <Panel title="Needs you" aside={<span class="faint">{count > 0 ? plural(count, "alert") : "nothing"}</span>}>
      <ul class="rows">
        {alerts.map(({ id, host, summary, since }) => (
          <li key={id}>
            <a class="text" href={href("alert", { host, id })}>
              {summary || id}
            </a>
            <p class="details">
              <span>
                on <HostName id={host} />
              </span>
              <Age at={since} />
            </p>
          </li>
        ))}
      </ul>
      {count > alerts.length && (
        <a class="more" href={href("needs")}>
          Show all
        </a>
      )}
    </Panel>
  );
}

function Cost({ rows, total, more }: Digest["usage"]): JSX.Element {
  return (
    <Panel title="Cost" aside={<span class="faint">{rows.length > 0 ? formatCost(total) : "no model was used"}</span>}>
      <ul class="rows">
        {rows.map((row) => (
          <li key={row.key}>
            <p class="pair">
              <span>{row.key ?? "other"}</span>
              <b>{formatCost(row)}</b>
            </p>
          </li>
        ))}
      </ul>
      {more && (
        <p class="more">
          <Hint text="Cheaper rigs are left out. See `rig usage`." />
        </p>
      )}
      {rows.length > 0 && (
        <a class="more" href={href("usage")}>
          An estimate at list prices. See it over time
        </a>
      )}
    </Panel>
  );
}

export function DigestPage({ route }: PageProps): JSX.Element {
  const since = route.params.since?.trim() || "12h";
  const reading = useView("digest", { since });
  const digest = reading.value;
  return (
    <div class="stack report">
      <header class="heading">
        <h1>Digest</h1>
        <Filter route={route} param="since" label="Window" placeholder="Or a time such as 90m" />
      </header>
      <Tabs route={route} param="since" tabs={WINDOWS} chosen={since} />
      <Trouble reading={reading} />
      <Gaps gaps={digest?.gaps} />
      {digest && (
        <div class="split">
          <div class="stack">
            <Happened title="Failed" part={digest.failed} />
            <Happened title="Finished" part={digest.finished} />
          </div>
          <div class="stack">
            <Open {...digest.needsYou} />
            <Cost {...digest.usage} />
            <Happened title="Done by the node" part={digest.automatic} />
          </div>
        </div>
      )}
    </div>
  );
}
