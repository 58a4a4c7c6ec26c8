import type { JSX } from "preact";
import { splitTriple } from "../../../../api/names.js";
import { rowLimit } from "../../protocol.js";
import { More } from "../lists.js";
import { useViews } from "../live.js";
import { MailLine } from "../mail.js";
import { Empty, Panel, useNow } from "../parts.js";
import { href, type PageProps } from "../route.js";

const MOST_ON_OVERVIEW = 5;

/** Every message is in the outbox for a moment. */
const LATE_MS = 1000;

export function Undelivered({ hosts, route }: PageProps): JSX.Element | null {
  const alone = route.name === "outbox";
  const limit = alone ? route.params.limit : undefined;
  const outboxes = useViews(
    "outbox",
    hosts.map(({ id }) => ({ host: id, limit })),
  );
  const all = hosts.flatMap((holder, index) => outboxes[index]?.value?.entries.map((mail) => ({ mail, holder })) ?? []);
  // A message between hosts is in both outboxes. The sender's can take it back.
  const own = all.filter(({ mail, holder }) => {
    const sender = hosts.find(({ id }) => id === splitTriple(mail.from).host);
    return sender === holder || !sender || (sender.down && !holder.down);
  });
  const once = new Map(own.map((entry) => [`${entry.mail.from} ${entry.mail.id} ${entry.mail.sessionName}`, entry]));
  const isLate = ({ mail }: (typeof own)[number]): boolean => Date.now() - Date.parse(mail.sentAt) > LATE_MS;
  useNow(own.every(isLate) ? undefined : LATE_MS / 2);
  const waiting = [...once]
    .filter(([, entry]) => isLate(entry))
    .sort(([, a], [, b]) => a.mail.sentAt.localeCompare(b.mail.sentAt));
  if (waiting.length === 0 && !alone) return null;
  const shown = waiting.slice(0, alone ? rowLimit({ limit }) : MOST_ON_OVERVIEW);
  const more = waiting.length > shown.length || outboxes.some(({ value }) => value?.more);
  return (
    <Panel title="Not delivered yet">
      {waiting.length === 0 && <Empty title="Nothing is known to be waiting" />}
      <ul class="rows">
        {shown.map(([key, { mail, holder }]) => (
          <MailLine
            key={key}
            mail={mail}
            who={`${mail.sessionName}@${mail.host}`}
            holder={holder.id}
            stale={holder.down}
          />
        ))}
      </ul>
      {more && alone && <More route={route} label="Show more" command="rig outbox --all-hosts" />}
      {more && !alone && (
        <a class="more" href={href("outbox")}>
          Show more
        </a>
      )}
    </Panel>
  );
}

export function OutboxPage(props: PageProps): JSX.Element {
  return (
    <div class="narrow">
      <Undelivered {...props} />
    </div>
  );
}
