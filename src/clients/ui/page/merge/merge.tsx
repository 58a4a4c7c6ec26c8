import type { JSX } from "preact";
import { isMergeOpen, shortCommit } from "../../../../api/client/merges.js";
import type { Merge } from "../../../../api/gen/rigmesh/v1/merges.js";
import { splitTriple } from "../../../../api/names.js";
import { Action } from "../acting/action.js";
import { AlertsAbout } from "../alerts/needs.js";
import { Changes } from "../changes.js";
import { useView } from "../live.js";
import { useHost } from "../mesh.js";
import { Age, Badge, Facts, HostName, LastKnown, Panel, Trouble, Who } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { Log } from "../run/step.js";
import { ItemLink, Standing } from "./merges.js";

/** The item that asks for its approval, or that it went back as. */
function nextItemOf({ state, approver = "", author, host, nextItem }: Merge): { host: string; id: string } | undefined {
  return nextItem
    ? { host: splitTriple(state === "approving" ? approver : author).host ?? host, id: nextItem }
    : undefined;
}

function Check({ entry, runId: id }: { entry: Merge; runId: string }): JSX.Element {
  const params = { host: entry.host, id };
  const reading = useView("run", params);
  const run = reading.value;
  const step = run?.steps.find(({ name }) => name === "land");
  return (
    <Panel title="Check" reading={reading} aside={<a href={href("run", params)}>Its run</a>}>
      {step && step.attempts > 0 && <Log step={step} params={params} />}
      {step?.attempts === 0 && <p class="padded faint">It has not been checked.</p>}
      {run && isMergeOpen(entry) && entry.state !== "pushing" && (
        <div class="padded">
          <Action
            action="runs.cancel"
            params={params}
            seen={{ subject: id, version: String(run.cursor) }}
            confirm={`Take ${shortCommit(entry.commit)} out of the queue?`}
            done="Its run is canceled."
          >
            Cancel merge
          </Action>
        </div>
      )}
    </Panel>
  );
}

function Entry({ entry }: { entry: Merge }): JSX.Element {
  const { id, host, state, title, commit, item, runId, approvedBy, submitter, author } = entry;
  const next = nextItemOf(entry);
  return (
    <>
      <header class="heading">
        <h1>{title || shortCommit(commit)}</h1>
        <Badge state={state} />
        {useHost(host)?.down && <LastKnown />}
      </header>
      <AlertsAbout host={host} id={id} />
      {next && <AlertsAbout {...next} />}
      <section class="panel padded stack" aria-label="Merge">
        <p class="text">
          <Standing entry={entry} />
        </p>
        <Facts
          facts={{
            Author: <Who triple={author} />,
            "Submitted by": submitter !== author && <Who triple={submitter} />,
            Item: item && <ItemLink entry={entry} />,
            [state === "approving" ? "Waits on" : "Went back as"]: next && <a href={href("item", next)}>{next.id}</a>,
            "Approved by": approvedBy && <Who triple={approvedBy} />,
            Rig: (
              <>
                {entry.rig} on <HostName id={host} />
              </>
            ),
            Branch: entry.branch,
            Into: entry.into,
            Submitted: <Age at={entry.createdAt} />,
            Id: id,
          }}
        />
      </section>
      {runId && <Check entry={entry} runId={runId} />}
      {!["sending", "fetching"].includes(state) && <Changes host={host} target={id} commit={commit} />}
    </>
  );
}

export function MergePage({ route: { params } }: PageProps): JSX.Element {
  const reading = useView("merge", { host: params.host, id: params.id });
  return (
    <div class="stack narrow">
      <Trouble reading={reading} />
      {reading.value && <Entry key={reading.value.id} entry={reading.value} />}
    </div>
  );
}
