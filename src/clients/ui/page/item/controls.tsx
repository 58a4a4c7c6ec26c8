import type { JSX } from "preact";
import type { QueueItem } from "../../../../api/client/items.js";
import type { Seen } from "../../../../api/gen/rigmesh/v1/common.js";
import { OPERATOR, splitTriple } from "../../../../api/names.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls, Field } from "../acting/action.js";
import { useDraft } from "../acting/drafts.js";
import type { Host } from "../mesh.js";
import { Panel } from "../parts.js";
import { SEAT_LIST, tripleOf } from "../seat-names.js";

interface ItemProps {
  hosts: Host[];
  item: QueueItem;
  seen: Seen;
}

/** Text that is JSON stands for that value, as in an answer to a question. */
function asJson(text: string): string | undefined {
  try {
    JSON.parse(text);
    return text;
  } catch {
    return text.trim() ? JSON.stringify(text) : undefined;
  }
}

function Close({ hosts, item, seen }: ItemProps): JSX.Element {
  const { qitemId: id, host, state } = item;
  const acting = useActing();
  const draft = useDraft(`item ${id}`);
  const shared = { acting, seen, drafts: [draft] };
  const note = draft.value;
  // A question is answered on its alert's card, and nothing here may pass for an answer.
  const asks = state === "blocked" ? item.blockedOn === OPERATOR : item.destinationSession === OPERATOR;
  const isOnCard = asks && !hosts.find((each) => each.id === host)?.inbox?.tooOld;
  const isApproval = item.tags.includes("approval");
  // Its source's host can cancel it also while its own host is away, and without `manage`.
  const self = hosts[0]?.id;
  const canceler = splitTriple(item.sourceSession).host === self ? self : host;
  return (
    <Controls acting={acting}>
      {!isOnCard && <Field draft={draft} label={isApproval ? "Your reason" : "Result, decision or reason"} />}
      {!isOnCard && isApproval && (
        <>
          <Button {...shared} primary action="queue.done" params={{ host, id, note, result: '"yes"' }} done="Approved.">
            Approve
          </Button>
          <Button
            {...shared}
            needsText
            action="queue.done"
            params={{ host, id, note, result: '"no"' }}
            done="Sent back."
          >
            Send back
          </Button>
        </>
      )}
      {!isOnCard && !isApproval && (
        <Button
          {...shared}
          needsText={asks}
          action="queue.done"
          params={{ host, id, result: asJson(note) }}
          done="The item is done."
        >
          Mark done
        </Button>
      )}
      {!isOnCard && state === "blocked" && (
        <Button
          {...shared}
          needsText
          action="queue.resolve"
          params={{ host, id, decision: note }}
          done="The item is unblocked."
        >
          Unblock
        </Button>
      )}
      <Button
        {...shared}
        action="queue.cancel"
        params={{ host: canceler, id, note: isOnCard ? undefined : note }}
        drafts={isOnCard ? [] : [draft]}
        confirm="Cancel this item?"
        done={() => ({ host: canceler, id, wanted: "cancellation", what: `The item for ${item.destinationSession}` })}
      >
        Cancel item
      </Button>
    </Controls>
  );
}

function HandOn({ hosts, item: { qitemId: id, host }, seen }: ItemProps): JSX.Element {
  const acting = useActing();
  const [to, note, body] = [useDraft(`to ${id}`), useDraft(`note ${id}`), useDraft(`body ${id}`)];
  return (
    <details open={Boolean(to.value || note.value || body.value) || undefined}>
      <summary>Hand it on</summary>
      <Controls acting={acting}>
        <Field draft={to} label="To seat" list={SEAT_LIST} />
        <Field draft={note} label="A note for its history" optional />
        <Field draft={body} label="What to do, if not the same" rows={3} optional />
        <Button
          submits
          acting={acting}
          action="queue.handoff"
          params={{ on: host, id, to: tripleOf(hosts, to.value), note: note.value, body: body.value }}
          seen={seen}
          drafts={[to, note, body]}
          done={({ made = "" }) => ({ host, id: made, wanted: "arrival", what: "The item that you handed on" })}
        >
          Hand on
        </Button>
      </Controls>
    </details>
  );
}

export function ItemControls(props: ItemProps): JSX.Element {
  return (
    <Panel title="Act on it">
      <div class="stack padded">
        <Close {...props} />
        <HandOn {...props} />
      </div>
    </Panel>
  );
}
