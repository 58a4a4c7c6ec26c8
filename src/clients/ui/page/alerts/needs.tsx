import type { JSX } from "preact";
import type { Listing } from "../../../../api/client/pages.js";
import { byUrgency } from "../../../../api/severity.js";
import { type AlertLine, rowLimit } from "../../protocol.js";
import { More } from "../lists.js";
import { useView, useViews } from "../live.js";
import { type Host, useHost } from "../mesh.js";
import { Empty, Panel, Trouble } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { AlertCard } from "./card.js";

/** Such as "3", or "50+" if a host has more than it has told. Nothing, if there is none. */
export function alertCount(hosts: Host[]): string | undefined {
  const count = hosts.reduce((sum, { inbox }) => sum + (inbox?.entries.length ?? 0), 0);
  return count > 0 ? `${count}${hosts.some(({ inbox }) => inbox?.more) ? "+" : ""}` : undefined;
}

/** Each host's list is sorted before it is cut, so the first of them all are among these. */
export function Needs({ hosts, route }: PageProps): JSX.Element {
  const { limit } = route.params;
  const readings = useViews(
    "inbox",
    hosts.map(({ id }) => ({ host: id, limit })),
  );
  const inboxes = hosts.map((host, index): Listing<AlertLine> | undefined => readings[index]?.value ?? host.inbox);
  const alerts = inboxes.flatMap((inbox) => inbox?.entries ?? []).sort(byUrgency);
  const shown = alerts.slice(0, rowLimit({ limit }));
  const away = hosts.filter(({ down }) => down).map(({ name }) => name);
  const count = alertCount(hosts);
  return (
    <Panel title="Needs you" aside={count && <span class="count warn">{count}</span>}>
      {alerts.length === 0 && hosts.every(({ down, inbox }) => down || inbox) && (
        <Empty title={away.length > 0 ? "Nothing is known to need you" : "Nothing needs you"}>
          {away.length > 0
            ? `There is no word from ${away.join(", ")}.`
            : "Questions, decisions, seats that died and runs that wait will appear here."}
        </Empty>
      )}
      <ul class="rows">
        {shown.map((alert) => (
          <AlertCard key={alert.id} alert={alert} />
        ))}
      </ul>
      {(alerts.length > shown.length || inboxes.some((inbox) => inbox?.more)) && (
        <More route={{ name: "needs", params: { limit } }} label="Show more" command="rig inbox" />
      )}
    </Panel>
  );
}

export function NeedsPage(props: PageProps): JSX.Element {
  return (
    <div class="narrow">
      <Needs {...props} />
    </div>
  );
}

/** The open alerts with this id or subject. They are asked for by name, since the inbox may be cut before them. */
export function useAlertsAbout(host: string | undefined, id: string): AlertLine[] {
  const inInbox = useHost(host)?.inbox?.entries.filter((alert) => alert.id === id || alert.subject === id);
  return useView("alerts", { host, id }).value ?? inInbox ?? [];
}

/** For the page of what they are about. */
export function AlertsHere({ alerts }: { alerts: AlertLine[] }): JSX.Element | null {
  if (alerts.length === 0) return null;
  return (
    <section class="panel urgent" aria-label="Needs you">
      <ul class="rows">
        {alerts.map((alert) => (
          <AlertCard key={alert.id} alert={alert} inPlace />
        ))}
      </ul>
    </section>
  );
}

export function AlertsAbout({ host, id }: { host: string | undefined; id: string }): JSX.Element {
  return <AlertsHere alerts={useAlertsAbout(host, id)} />;
}

export function AlertPage({ route: { params } }: PageProps): JSX.Element {
  const { host, id = "" } = params;
  const reading = useView("alerts", { host, id });
  const alerts = useAlertsAbout(host, id);
  return (
    <div class="stack narrow">
      <Trouble reading={reading} />
      <Panel title="Alert" aside={<a href={href("")}>All that needs you</a>}>
        {reading.value?.length === 0 && (
          <Empty title="This alert is no longer open">It was answered, or its cause has gone.</Empty>
        )}
        <ul class="rows">
          {alerts.map((alert) => (
            <AlertCard key={alert.id} alert={alert} lines={5000} />
          ))}
        </ul>
      </Panel>
    </div>
  );
}
