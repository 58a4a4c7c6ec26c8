import type { JSX } from "preact";
import { splitTriple } from "../../../../api/names.js";
import { rowLimit } from "../../protocol.js";
import { More } from "../lists.js";
import { useViews } from "../live.js";
import { MailLine } from "../mail.js";
import { Empty, Panel } from "../parts.js";
import type { SeatProps } from "./place.js";

export function Messages({ hosts, host, seat, route }: SeatProps): JSX.Element {
  const { limit } = route.params;
  const self = hosts[0]?.id;
  // The seat's host knows nothing of what has yet to leave this one, or what it refused.
  const sent = host === self ? [] : [{ host: self, at: host, seat, limit }];
  const readings = useViews("messages", [{ host, seat, limit }, ...sent]);
  const [there = {}] = readings;
  const lastWordLast = there.error ? readings : readings.toReversed();
  const byKey = new Map(
    lastWordLast.flatMap(({ value }) => value?.entries.map((mail) => [`${mail.from} ${mail.id}`, mail] as const) ?? []),
  );
  const all = [...byKey].sort(([, a], [, b]) => b.sentAt.localeCompare(a.sentAt));
  const shown = all.slice(0, rowLimit({ limit }));
  return (
    <Panel title="Messages" reading={there}>
      {there.value && all.length === 0 && (
        <Empty title="No messages yet">Whatever is sent to this seat is listed here.</Empty>
      )}
      <ul class="rows">
        {shown.map(([key, mail]) => (
          <MailLine key={key} mail={mail} who={mail.from} holder={splitTriple(mail.from).host} />
        ))}
      </ul>
      {(all.length > shown.length || readings.some(({ value }) => value?.more)) && (
        <More route={route} command={`rig transcript ${seat}@${host}`} />
      )}
    </Panel>
  );
}
