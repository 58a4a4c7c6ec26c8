import type { JSX } from "preact";
import type { ScheduleInfo } from "../../../api/gen/rigmesh/v1/schedules.js";
import { rowLimit } from "../protocol.js";
import { useActing } from "./acting/acting.js";
import { Button, Controls } from "./acting/action.js";
import { AlertsHere } from "./alerts/needs.js";
import { age, plural } from "./format.js";
import { More } from "./lists.js";
import { allAnswered, useViews } from "./live.js";
import { Age, Badge, Empty, Facts, HostName, LastKnown, Troubles, useNow } from "./parts.js";
import { href, type PageProps } from "./route.js";

const DATE = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

function Due({ at }: { at: string }): JSX.Element {
  const time = Date.parse(at);
  const left = time - useNow(time - Date.now() < 120_000 ? 1000 : 20_000);
  return (
    <time dateTime={at}>
      {DATE.format(time)} <span class="faint">({left > 0 ? `in ${age(left)}` : "due"})</span>
    </time>
  );
}

function Schedule({ schedule, stale }: { schedule: ScheduleInfo; stale: boolean }): JSX.Element {
  const { rig, id, host, status, when, to, run, next, lastAt, lastOutcome, lastWork, skips } = schedule;
  const name = `${rig}/${id}`;
  const acting = useActing();
  const order = { acting, params: { host, name } };
  const paused = status === "paused";
  return (
    <li aria-label={name}>
      <header>
        <h2>{name}</h2>
        <span class="faint">
          on <HostName id={host} />
        </span>
        <Badge state={status} />
        {stale && <LastKnown />}
      </header>
      <Facts
        facts={{
          When: when,
          Next: next ? <Due at={next} /> : paused ? "once it is resumed" : "once its rig is up",
          "Gives an item to": to,
          Runs: run,
          Last: lastAt ? (
            <>
              {lastOutcome} <Age at={lastAt} />
            </>
          ) : (
            "never"
          ),
          "Latest work": lastWork && <a href={href(run ? "run" : "item", { host, id: lastWork })}>{lastWork}</a>,
          Skipped: skips > 0 && plural(skips, "time"),
        }}
      />
      <Controls acting={acting}>
        {status !== "stopped" && (
          <Button
            {...order}
            action="schedule.run"
            seen={{ subject: name, version: lastAt ?? "" }}
            done={`${name} has started its work.`}
          >
            Run now
          </Button>
        )}
        <Button
          {...order}
          action={paused ? "schedule.resume" : "schedule.pause"}
          done={`${name} is ${paused ? "resumed" : "paused"}.`}
        >
          {paused ? "Resume" : "Pause"}
        </Button>
      </Controls>
    </li>
  );
}

export function SchedulesPage({ hosts, route }: PageProps): JSX.Element {
  const readings = useViews(
    "schedules",
    hosts.map(({ id }) => ({ host: id })),
  );
  // By name and not by next time, so that no row moves as it fires.
  const rows = readings
    .flatMap(({ value = [], error }) =>
      value.map((schedule) => ({ key: `${schedule.rig}/${schedule.id} ${schedule.host}`, schedule, stale: !!error })),
    )
    .sort((a, b) => a.key.localeCompare(b.key));
  const failures = hosts.flatMap(({ inbox }) => inbox?.entries.filter(({ code }) => code === "schedule.failed") ?? []);
  return (
    <div class="stack narrow">
      <header class="heading">
        <h1>Schedules</h1>
      </header>
      <Troubles readings={readings} />
      <AlertsHere alerts={failures} />
      <div class="panel">
        <ul class="rows schedules">
          {rows.slice(0, rowLimit(route.params)).map(({ key, ...row }) => (
            <Schedule key={key} {...row} />
          ))}
        </ul>
        {rows.length > rowLimit(route.params) && (
          <More route={route} label="Show more" command="rig schedule ls --all-hosts" />
        )}
        {rows.length === 0 && allAnswered(readings) && (
          <Empty title="No schedules">
            A rig's file declares them under <code>schedules</code>. Each gives a seat an item, or runs a workflow.
          </Empty>
        )}
      </div>
    </div>
  );
}
