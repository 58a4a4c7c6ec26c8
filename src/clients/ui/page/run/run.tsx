import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Params, Views } from "../../protocol.js";
import { Action } from "../acting/action.js";
import { Data } from "../data.js";
import { duration, tone } from "../format.js";
import { Diagram, tileWidth } from "../graph.js";
import type { Shape } from "../layout.js";
import { useView } from "../live.js";
import { Age, Badge, Facts, Failure, HostName, LastKnown, Panel, Trouble, useNow, Who } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { STUCK, Step } from "./step.js";

/** Beyond this a layout takes seconds, and the timeline says more. */
const MOST_IN_A_GRAPH = 200;

interface StepsProps {
  run: Views["run"];
  params: Params;
  chosen: string | undefined;
}

/** Scrolls the graph or the timeline, and not the page, so that the chosen step is in its middle. */
function useChosenInView(box: string, chosen: string | undefined): void {
  useLayoutEffect(() => {
    const scroller = document.querySelector(box);
    const step = scroller?.querySelector('[aria-current="true"]')?.getBoundingClientRect();
    if (!scroller || !step) return;
    const { left, right, top, bottom } = scroller.getBoundingClientRect();
    if (step.left < left || step.right > right) scroller.scrollLeft += (step.left + step.right - left - right) / 2;
    if (step.top < top || step.bottom > bottom) scroller.scrollTop += (step.top + step.bottom - top - bottom) / 2;
  }, [chosen]);
}

function StepGraph({ run: { steps }, params, chosen }: StepsProps): JSX.Element {
  useChosenInView(".panel > .scroller", chosen);
  const shape: Shape = {
    direction: "LR",
    nodes: steps.map(({ name }) => ({ id: name, width: tileWidth(name, 168), height: 46 })),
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
  useChosenInView(".timeline", chosen);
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
            <span class="faint">
              {status}
              {start && end && ` · ${duration(end - start)}`}
            </span>
          </a>
        ))}
      </div>
    </Panel>
  );
}

export function RunPage({ route }: PageProps): JSX.Element {
  const { host, id, step: asked } = route.params;
  const params = { host, id };
  const reading = useView("run", params);
  const run = reading.value;
  if (!run) return <Trouble reading={reading} />;
  const step =
    run.steps.find(({ name }) => name === asked) ??
    STUCK.flatMap((stuck) => run.steps.filter(({ status }) => status === stuck))[0] ??
    run.steps[0];
  const seen = { subject: run.id, version: String(run.cursor) };
  const steps = { run, params, chosen: step?.name };
  return (
    <div class="stack" key={id}>
      <header class="heading">
        <h1>{run.name}</h1>
        <Badge state={run.status} />
        {reading.error && <LastKnown />}
        <div class="actions">
          {STUCK.includes(run.status) && (
            <Action primary action="runs.resume" params={params} seen={seen} done="The run goes on.">
              Resume
            </Action>
          )}
          {["running", "waiting"].includes(run.status) && (
            <Action
              action="runs.cancel"
              params={params}
              seen={seen}
              confirm="Cancel this run? Its programs will be ended."
              done="The run is canceled."
            >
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
      <div class="split even run">
        <div class="stack">
          <Timeline {...steps} />
          <Panel title="Run">
            <Data label="Inputs" value={run.inputs} />
            {run.outputs && <Data label="Outputs" value={run.outputs} />}
          </Panel>
        </div>
        {step && <Step key={step.name} step={step} params={params} seen={seen} />}
      </div>
    </div>
  );
}
