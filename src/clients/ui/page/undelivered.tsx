import type { JSX } from "preact";
import { plural } from "./format.js";
import { useViews } from "./live.js";
import { MailLine } from "./mail.js";
import type { Host } from "./mesh.js";
import { Panel, useNow } from "./parts.js";

const MOST_UNDELIVERED_SHOWN = 5;

/** Every message is in the outbox for a moment. */
const LATE_MS = 1000;

export function Undelivered({ hosts }: { hosts: Host[] }): JSX.Element | null {
  const up = hosts.filter(({ down }) => !down);
  const outboxes = useViews(
    "outbox",
    up.map(({ id }) => ({ host: id })),
  );
  const all = outboxes.flatMap(
    ({ value }, index) => value?.entries.map((mail) => ({ mail, holder: up[index]?.id })) ?? [],
  );
  // A message between hosts is in both outboxes. The sender's can take it back.
  const own = all.filter(
    ({ mail, holder }) => mail.from.endsWith(`@${holder}`) || !up.some(({ id }) => mail.from.endsWith(`@${id}`)),
  );
  const isLate = ({ mail }: (typeof own)[number]): boolean => Date.now() - Date.parse(mail.sentAt) > LATE_MS;
  useNow(own.every(isLate) ? undefined : LATE_MS / 2);
  const waiting = own.filter(isLate);
  if (waiting.length === 0) return null;
  const rest = waiting.length - MOST_UNDELIVERED_SHOWN;
  return (
    <Panel title="Not delivered yet">
      <ul class="rows">
        {waiting.slice(0, MOST_UNDELIVERED_SHOWN).map(({ mail, holder }) => (
          <MailLine
            key={`${mail.from} ${mail.id} ${mail.sessionName}`}
            mail={mail}
            who={`${mail.sessionName}@${mail.host}`}
            holder={holder}
          />
        ))}
      </ul>
      {rest > 0 && (
        <p class="more">
          At least {plural(rest, "other")}; <code>rig outbox</code> lists them.
        </p>
      )}
    </Panel>
  );
}
