import type { JSX } from "preact";
import { RUN_STATUSES } from "../../../../api/runs.js";
import { rowLimit } from "../../protocol.js";
import { duration, plural } from "../format.js";
import { More, Tabs } from "../lists.js";
import { allAnswered, useViews } from "../live.js";
import { Age, Badge, Empty, HostName, LastKnown, Troubles } from "../parts.js";
import { href, type PageProps } from "../route.js";

export function RunsPage({ hosts, route }: PageProps): JSX.Element {
  const readings = useViews(
    "runs",
    hosts.map(({ id }) => ({ ...route.params, host: id })),
  );
  const runs = readings
    .flatMap(
      ({ value, error }, index) =>
        value?.entries.map((run) => ({ ...run, host: hosts[index]?.id, stale: error })) ?? [],
    )
    .sort((a, b) => b.started_at.localeCompare(a.started_at));
  const tabs = [{ label: "all" }, ...RUN_STATUSES.map((value) => ({ value, label: value }))];
  return (
    <div class="stack">
      <header class="heading">
        <h1>Runs</h1>
      </header>
      <Tabs route={route} param="status" tabs={tabs} />
      <Troubles readings={readings} />
      <div class="panel scroller">
        {runs.length > 0 && (
          <table>
            <thead>
              <tr>
                {["Status", "Run", "Host", "Steps", "Took", "Started"].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {runs.slice(0, rowLimit(route.params)).map(({ id, host, ...run }) => (
                <tr key={`${host} ${id}`}>
                  <td>
                    <Badge state={run.status} />
                  </td>
                  <td class="wide">
                    <div>
                      <a href={href("run", { host, id })}>{run.name}</a>
                      <span class="reason">{run.error}</span>
                      {run.stale && <LastKnown />}
                    </div>
                  </td>
                  <td>
                    <HostName id={host} />
                  </td>
                  <td>{plural(run.step_count, "step")}</td>
                  <td>{run.finished_at && duration(run.duration_ms)}</td>
                  <td>
                    <Age at={run.started_at} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
        {runs.length === 0 && allAnswered(readings) && (
          <Empty title="No runs here" command="rig run workflow.yaml">
            A run is a graph of steps that can be taken up again after any failure.
          </Empty>
        )}
        {(runs.length > rowLimit(route.params) || readings.some(({ value }) => value?.more)) && (
          <More route={route} command="rig list --all-hosts" />
        )}
      </div>
    </div>
  );
}
