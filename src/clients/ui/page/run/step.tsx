import type { JSX } from "preact";
import type { Seen } from "../../../../api/gen/rigmesh/v1/common.js";
import type { Params, StepLine } from "../../protocol.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls, Field } from "../acting/action.js";
import { useDraft } from "../acting/drafts.js";
import { AlertsAbout } from "../alerts/needs.js";
import { Data } from "../data.js";
import { plural } from "../format.js";
import { useView } from "../live.js";
import { Badge, Facts, Failure, Hint, Panel } from "../parts.js";
import { href } from "../route.js";

export const STUCK = ["failed", "waiting", "canceled"];

interface StepProps {
  step: StepLine;
  /** The run's `host` and `id`. */
  params: Params;
  seen: Seen;
}

function StepControls({ step: { name, status }, params, seen }: StepProps): JSX.Element {
  const acting = useActing();
  const draft = useDraft(`output ${params.id}/${name}`);
  const shared = { acting, seen, action: "runs.resume" } as const;
  return (
    <Controls acting={acting}>
      {STUCK.includes(status) && (
        <>
          <Field draft={draft} label="Its output, as JSON" />
          <Button
            {...shared}
            submits
            params={{ ...params, step: name, output: draft.value }}
            drafts={[draft]}
            done={`${name} has its output.`}
          >
            Answer
          </Button>
          <Button {...shared} params={{ ...params, step: name, skip: "yes" }} done={`${name} was skipped.`}>
            Skip
          </Button>
        </>
      )}
      <Button
        {...shared}
        params={{ ...params, from: name }}
        confirm={`Run ${name} and every step after it again?`}
        done={`The run goes on from ${name}.`}
      >
        Rerun from here
      </Button>
    </Controls>
  );
}

export function Log({ step: { name, status }, params }: Omit<StepProps, "seen">): JSX.Element | null {
  const { lines = [], cut = 0 } =
    useView("log", { ...params, step: name, running: status === "running" ? "yes" : "" }).value ?? {};
  if (lines.length === 0) return null;
  return (
    <>
      <Data label="Log" value={lines.join("\n")} lines={300} />
      {cut > 0 && (
        <p class="more">
          <Hint text={`${plural(cut, "line")} in its middle are left out. See \`rig logs --task ${params.id}\`.`} />
        </p>
      )}
    </>
  );
}

export function Step(props: StepProps): JSX.Element {
  const { params, step } = props;
  const { name, status, handle } = step;
  const { value } = useView("step", { ...params, step: name });
  const item = step.action === "agent" && handle;
  return (
    <Panel title={`Step ${name}`} aside={<Badge state={status} />}>
      <div class="stack padded">
        {step.error && <Failure message={step.error} hint={step.hint ?? ""} />}
        <Facts
          facts={{
            Action: step.action,
            Attempts: String(step.attempts),
            After:
              step.depends_on.length > 0 &&
              step.depends_on.map((earlier) => (
                <a key={earlier} class="line" href={href("run", { ...params, step: earlier })}>
                  {earlier}
                </a>
              )),
            "Waits on": item ? <a href={href("item", { host: params.host, id: item })}>{item}</a> : handle,
          }}
        />
        {item && <AlertsAbout host={params.host} id={item} />}
        {status !== "pending" && <StepControls {...props} />}
      </div>
      {value && status === "succeeded" && <Data label="Output" value={value.output} />}
      {status !== "pending" && <Log {...props} />}
      {value && status !== "pending" && <Data label="Input" value={value.input} />}
      {value && <Data label="Config" value={value.config} />}
    </Panel>
  );
}
