import type { JSX } from "preact";
import type { TranscriptEntry } from "../../../../api/gen/rigmesh/v1/transcripts.js";
import { inWrittenOrder } from "../bidi.js";
import { LongText } from "../data.js";
import { words } from "../format.js";
import { More } from "../lists.js";
import { useView } from "../live.js";
import { Age, Empty, Panel, Who } from "../parts.js";
import { Following } from "./following.js";
import type { SeatProps } from "./place.js";

/** A message's envelope, inside the tags that Claude Code puts around pasted text. */
const ENVELOPE =
  /^(?:<pasted_content.*\n)?From: (\S+)\nTo: .*\nSent: .*\n---\n([\s\S]*)\n---\n↩ Reply: .*(?:\n<\/pasted_content.*)?$/;

function Entry({ entry: { kind, text, at, tool, failed } }: { entry: TranscriptEntry }): JSX.Element {
  if (kind === "screen") return <pre>{inWrittenOrder(text)}</pre>;
  if (kind === "notice") return <p class="aside">{text}</p>;
  if (kind === "tool_call" || kind === "tool_result") {
    return (
      <details class={failed ? "tool bad" : "tool"}>
        <summary>
          <b>{kind === "tool_call" ? (tool ?? "tool") : `↳ ${failed ? "failed" : "result"}`}</b>{" "}
          {inWrittenOrder(text.slice(0, 200))}
        </summary>
        <LongText text={text} lines={200} />
      </details>
    );
  }
  const [, sender, said = text.trim()] = (kind === "prompt" && ENVELOPE.exec(text.trim())) || [];
  return (
    <div class={`turn ${kind === "error" ? "bad" : kind}`}>
      <header>
        {sender ? <Who triple={sender} /> : <b>{words(kind)}</b>} {at && <Age at={at} />}
      </header>
      <LongText prose text={said} lines={60} />
    </div>
  );
}

export function Conversation({ host, seat, route }: SeatProps): JSX.Element {
  const reading = useView("conversation", { host, seat, limit: route.params.turns });
  const { entries = [], more } = reading.value ?? {};
  const said = entries.filter(({ kind, text }) => text || kind !== "screen");
  // An entry keeps its key while older ones drop off the start, so one that was opened stays open.
  const repeats = new Map<string, number>();
  const keyOf = ({ kind, at, callId }: TranscriptEntry): string => {
    const key = `${kind} ${at} ${callId}`;
    return `${key} ${repeats.set(key, (repeats.get(key) ?? 0) + 1).get(key)}`;
  };
  return (
    <Panel title="Conversation" reading={reading}>
      <Following kind="conversation">
        {more && <More route={route} param="turns" command={`rig transcript ${seat}@${host}`} />}
        {reading.value && said.length === 0 && <Empty title="Nothing has been said yet" />}
        {said.map((entry) => (
          <Entry key={keyOf(entry)} entry={entry} />
        ))}
      </Following>
    </Panel>
  );
}
