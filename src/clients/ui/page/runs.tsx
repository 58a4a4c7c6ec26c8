import type { JSX } from "preact";
import { RUN_STATUSES } from "../../../api/runs.js";
import { duration } from "./format.js";
import { useViews } from "./live.js";
import type { Host } from "./mesh.js";
import { Age, Badge, Empty, HostName, More, rowLimit, Tabs, Trouble } from "./parts.js";
import { href, type Route } from "./route.js";

export function RunsPage({ hosts, route }: { hosts: Host[]; route: Route }): JSX.Element {
  const readings = useViews(
    "runs",
    hosts.map(({ id }) => ({ ...route.params, host: id })),
  );
  const runs = readings
    .flatMap(({ value }, index) => value?.entries.map((run) => ({ ...run, host: hosts[index]?.id })) ?? [])
    .sort((a, b) => b.started_at.localeCompare(a.started_at));
  const tabs = [{ label: "all" }, ...RUN_STATUSES.map((value) => ({ value, label: value }))];
  return (
    <div class="stack">
      <header class="heading">
        <h1>Runs</h1>
      </header>
      <Tabs route={route} param="status" tabs={tabs} />
      {readings.map((reading, index) => (
        <Trouble key={hosts[index]?.id} reading={reading} />
      ))}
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
              {runs.slice(0, rowLimit(route)).map(({ id, host, ...run }) => (
                <tr key={`${host} ${id}`}>
                  <td>
                    <Badge state={run.status} />
                  </td>
                  <td class="wide">
                    <div>
                      <a href={href("run", { host, id })}>{run.name}</a>
                      <span class="reason">{run.error}</span>
                    </div>
                  </td>
                  <td>
                    <HostName id={host} />
                  </td>
                  <td>{run.step_count}</td>
                  <td>{run.finished_at && duration(run.duration_ms)}</td>
                  <td>
                    <Age at={run.started_at} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
        {runs.length === 0 && readings[0]?.value && (
          <Empty title="No runs here" command="rig run workflow.yaml">
            A run is a graph of steps that can be taken up again after any failure.
          </Empty>
        )}
        {(runs.length > rowLimit(route) || readings.some(({ value }) => value?.more)) && <More route={route} />}
      </div>
    </div>
  );
}
