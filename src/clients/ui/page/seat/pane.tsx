import type { JSX } from "preact";
import { parseSeat } from "../../../../api/names.js";
import { inWrittenOrder } from "../bidi.js";
import { useView } from "../live.js";
import { Empty, Panel } from "../parts.js";
import { Following } from "./following.js";
import type { SeatProps } from "./place.js";

export function Pane({ host, seat }: SeatProps): JSX.Element {
  const reading = useView("screen", { host, seat });
  const { value } = reading;
  return (
    <Panel title="Pane" reading={reading} aside={<span class="faint">its last 200 lines</span>}>
      {value && value.text === undefined ? (
        <Empty title="This seat has no pane" command={`rig up ${parseSeat(seat).rig}`}>
          Messages wait until it runs again.
        </Empty>
      ) : (
        <Following kind="screen">
          <pre>{inWrittenOrder(value?.text ?? "")}</pre>
        </Following>
      )}
    </Panel>
  );
}
