import type { JSX } from "preact";
import type { Params, StepLine, Views } from "../protocol.js";
import { Action } from "./action.js";
import { duration, tone } from "./format.js";
import { Diagram } from "./graph.js";
import type { Shape } from "./layout.js";
import { useView } from "./live.js";
import { Age, Badge, Data, Facts, Failure, HostName, Panel, Trouble, useNow, Who } from "./parts.js";
import { href, type Route } from "./route.js";

/** Beyond this a layout takes seconds, and the timeline says more. */
const MOST_IN_A_GRAPH = 200;
const STUCK = ["failed", "waiting", "canceled"];

interface StepsProps {
  run: Views["run"];
  params: Params;
  chosen: string | undefined;
}

function StepGraph({ run: { steps }, params, chosen }: StepsProps): JSX.Element {
  const shape: Shape = {
    direction: "LR",
    nodes: steps.map(({ name }) => ({ id: name, width: 168, height: 46 })),
    edges: steps.flatMap(({ name, depends_on }) => depends_on.map((from) => ({ from, to: name }))),
  };
  const draw = (step: string): JSX.Element => {
    const { status = "", action } = steps.find(({ name }) => name === step) ?? {};
    return (
      <a
        class={`tile ${tone(status)} ${status}`}
        href={href("run", { ...params, step })}
        aria-current={step === chosen}
        aria-label={`${step}, ${status}`}
        title={step}
      >
        <b>{step}</b>
        <small>
          {status} <span class="faint">· {action}</span>
        </small>
      </a>
    );
  };
  return (
    <Panel title="Graph">
      <Diagram shape={shape} draw={draw} />
    </Panel>
  );
}

function Timeline({ run, params, chosen }: StepsProps): JSX.Element {
  const now = useNow(run.status === "running" ? 250 : undefined);
  const spans = run.steps.map(({ name, status, started_at, finished_at }) => {
    const start = started_at ? Date.parse(started_at) : undefined;
    return { name, status, start, end: finished_at ? Date.parse(finished_at) : start && now };
  });
  const first = Math.min(...spans.flatMap(({ start }) => start ?? []));
  const whole = Math.max(1, ...spans.flatMap(({ end }) => (end ? end - first : [])));
  const percent = (ms: number): string => `${(100 * ms) / whole}%`;
  return (
    <Panel title="Timeline" aside={whole > 1 && <span class="faint">{duration(whole)}</span>}>
      <div class="timeline">
        {spans.map(({ name, status, start, end }) => (
          <a
            key={name}
            class={tone(status)}
            href={href("run", { ...params, step: name })}
            aria-current={name === chosen}
          >
            <span class="dotted">{name}</span>
            <span class="track">
              {start && end && <span style={{ left: percent(start - first), width: percent(end - start) }} />}
            </span>
            <span class="faint">{start && end ? duration(end - start) : status}</span>
          </a>
        ))}
      </div>
    </Panel>
  );
}

function Step({ step: { name, status, ...step }, params }: { step: StepLine; params: Params }): JSX.Element {
  const { value } = useView("step", { ...params, step: name });
  const rerun = `Run ${name} and every step after it again?`;
  return (
    <Panel title={`Step ${name}`} aside={<Badge state={status} />}>
      <div class="stack padded">
        {step.error && <Failure message={step.error} hint={step.hint ?? ""} />}
        <Facts
          facts={{
            Action: step.action,
            Attempts: String(step.attempts),
            After: step.depends_on.join(", "),
            "Waits on": step.handle,
          }}
        />
        {status !== "pending" && (
          <div class="actions">
            <Action action="runs.resume" params={{ ...params, from: name }} confirm={rerun}>
              Rerun from here
            </Action>
            {STUCK.includes(status) && (
              <>
                <Action action="runs.resume" params={{ ...params, step: name, skip: "yes" }}>
                  Skip
                </Action>
                <Action
                  action="runs.resume"
                  params={{ ...params, step: name }}
                  field="output"
                  ask="Its output, as JSON"
                >
                  Answer
                </Action>
              </>
            )}
          </div>
        )}
      </div>
      {value && (
        <>
          {status !== "pending" && <Data label="Input" value={value.input} />}
          {status === "succeeded" && <Data label="Output" value={value.output} />}
          <Data label="Config" value={value.config} />
        </>
      )}
    </Panel>
  );
}

export function RunPage({ route }: { route: Route }): JSX.Element {
  const { host, id, step: asked } = route.params;
  const params = { host, id };
  const reading = useView("run", params);
  const run = reading.value;
  if (!run) return <Trouble reading={reading} />;
  const step =
    run.steps.find(({ name }) => name === asked) ??
    run.steps.find(({ status }) => STUCK.includes(status)) ??
    run.steps[0];
  const steps = { run, params, chosen: step?.name };
  return (
    <div class="stack" key={id}>
      <header class="heading">
        <h1>{run.name}</h1>
        <Badge state={run.status} />
        <div class="actions">
          {STUCK.includes(run.status) && (
            <Action primary action="runs.resume" params={params}>
              Resume
            </Action>
          )}
          {["running", "waiting"].includes(run.status) && (
            <Action action="runs.cancel" params={params} confirm="Cancel this run? Its programs will be ended.">
              Cancel run
            </Action>
          )}
        </div>
      </header>
      <Facts
        facts={{
          Host: <HostName id={host} />,
          Started: <Age at={run.started_at} />,
          By: <Who triple={run.started_by} />,
          Took: run.finished_at && duration(run.duration_ms),
          Id: <code>{run.id}</code>,
        }}
      />
      <Trouble reading={reading} />
      {run.error && !run.steps.some(({ error }) => error) && <Failure message={run.error} hint={run.hint ?? ""} />}
      {run.steps.length <= MOST_IN_A_GRAPH && <StepGraph {...steps} />}
      <div class="split even">
        <div class="stack">
          <Timeline {...steps} />
          <Panel title="Run">
            <Data label="Inputs" value={run.inputs} />
            {run.outputs && <Data label="Outputs" value={run.outputs} />}
          </Panel>
        </div>
        {step && <Step key={step.name} step={step} params={params} />}
      </div>
    </div>
  );
}
