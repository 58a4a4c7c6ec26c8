import type { JSX } from "preact";
import { AGENT_CLIS } from "../../../../api/agent-clis.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls, Field } from "../acting/action.js";
import { keptDraft, useDraft, useSetting } from "../acting/drafts.js";
import { randomHex } from "../acting/notices.js";
import type { SeatProps } from "./place.js";

const draftKey = (seat: string, host: string): string => `message ${seat}@${host}`;

/** Takes a half-typed message along to the seat's page on the host that it has moved to. */
export function carryDraft(seat: string, from: string, to: string): void {
  const [left, carried] = [keptDraft(draftKey(seat, from)), keptDraft(draftKey(seat, to))];
  carried.set([carried.value, left.value].filter(Boolean).join("\n"));
  left.set("");
}

/** `hidden` is for a seat that asks for a password, which must not be typed into a message. */
export function Composer({ hosts, host, seat, about, hidden }: SeatProps & { hidden: boolean }): JSX.Element {
  const acting = useActing();
  const draft = useDraft(draftKey(seat, host));
  const mode = useSetting(`raw ${seat}@${host}`);
  const raw = mode.value ? mode.value === "raw" : about?.runtime === "terminal";
  const self = hosts[0]?.id;
  const hasTurns = about && (about.runtime in AGENT_CLIS || about.runtime === "stub");
  return (
    <div class="panel composer" hidden={hidden}>
      <Controls acting={acting}>
        <Field draft={draft} rows={2} label="Message" placeholder={raw ? `Type into ${seat}` : `Message ${seat}`} />
        <label>
          <input type="checkbox" checked={raw} onChange={() => mode.set(raw ? "message" : "raw")} /> Type it as it is,
          with no envelope
        </label>
        {hasTurns && ["working", "needs_input"].includes(about.state) && (
          <Button
            acting={acting}
            action="interrupt"
            params={{ host, seat, text: draft.value.trim() && draft.value }}
            seen={{ subject: seat, version: about.version }}
            drafts={[draft]}
            done={`${seat} was interrupted.`}
          >
            {draft.value.trim() ? "Interrupt and send" : "Interrupt"}
          </Button>
        )}
        <Button
          primary
          submits
          acting={acting}
          action="send"
          params={{ host, to: seat, text: draft.value, raw: raw ? "yes" : undefined }}
          // A question is answered on its card. One that appears at this moment must not take this text for its answer.
          seen={{ subject: seat, version: "" }}
          drafts={[draft]}
          mint={() => randomHex(8)}
          done={(_, id) => ({ host: self, id: `${id}@${self}`, wanted: "arrival", what: `Your message to ${seat}` })}
        >
          Send
        </Button>
      </Controls>
    </div>
  );
}
