import type { JSX } from "preact";
import { AGENT_CLIS } from "../../../../api/agent-clis.js";
import { formatUsd } from "../../../../api/client/usage.js";
import { Action } from "../acting/action.js";
import { AlertsHere, useAlertsAbout } from "../alerts/needs.js";
import { Changes } from "../changes.js";
import { plural, seatState } from "../format.js";
import { Tabs } from "../lists.js";
import { useView } from "../live.js";
import { seatsOf, useHost } from "../mesh.js";
import { Age, Badge, Facts, HostName, LastKnown, SeatName } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { TerminalPane } from "../terminal/pane.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { Messages } from "./messages.js";
import { Move, Moved } from "./move.js";
import { Pane } from "./pane.js";
import type { SeatProps } from "./place.js";

const TABS: Record<string, (props: SeatProps) => JSX.Element> = {
  conversation: Conversation,
  pane: Pane,
  terminal: TerminalPane,
  changes: ({ host, seat }) => <Changes host={host} target={seat} />,
};

function SeatFacts({ host, seat, about }: SeatProps): JSX.Element {
  const { summary, held = [] } = useView("seat", { host, seat }).value ?? {};
  const { contextPercent, costTodayUsd, agentActivity, pendingWorkCount = 0 } = summary ?? {};
  const until = agentActivity?.until && `until ${new Date(agentActivity.until).toLocaleString()}`;
  return (
    <Facts
      facts={{
        Host: <HostName id={host} />,
        Runtime: about?.runtime,
        "In this state": about && <Age at={about.since} suffix="" />,
        Ended: about?.ending,
        Model: [agentActivity?.detail, until].filter(Boolean).join(", "),
        Context: contextPercent !== undefined && (
          <>
            <meter value={contextPercent} max={100} high={80} optimum={0} /> {contextPercent}%
          </>
        ),
        "Cost today": costTodayUsd !== undefined && formatUsd(costTodayUsd),
        Queue: summary && (
          <a href={href("queue", { host, destination: seat })}>{plural(pendingWorkCount, "pending item")}</a>
        ),
        "Working on":
          held.length > 0 &&
          held.map(({ qitemId: id, title }) => (
            <a key={id} class="line" href={href("item", { host, id })}>
              {title.trim() || id}
            </a>
          )),
      }}
    />
  );
}

function SeatActions({ host, seat, about }: SeatProps): JSX.Element {
  const exited = about?.state === "exited";
  return (
    <div class="actions">
      <a class="button" href={href("new", { to: `${seat}@${host}` })}>
        Give it an item
      </a>
      {about && about.state !== "stopped" && (
        <Action
          action="restart"
          params={{ host, seat }}
          seen={{ subject: seat, version: about.version }}
          done={`${seat} was restarted.`}
          confirm={exited ? undefined : `Restart ${seat}? Its program will be ended.`}
        >
          Restart
        </Action>
      )}
    </div>
  );
}

export function SeatPage({ hosts, route }: PageProps): JSX.Element {
  const { host = hosts[0]?.id ?? "", seat = "" } = route.params;
  const home = useHost(host);
  const about = home && seatsOf(home).find(({ name }) => name === seat);
  const props = { hosts, route, host, seat, about };
  const now = home?.map && !about ? hosts.filter((each) => seatsOf(each).some(({ name }) => name === seat)) : [];
  const alerts = useAlertsAbout(host, seat);
  const tab = route.params.tab ?? (about && about.runtime in AGENT_CLIS ? "conversation" : "pane");
  const Shown = Object.entries(TABS).find(([name]) => name === tab)?.[1] ?? Pane;
  return (
    <div class="stack" key={`${seat}@${host}`}>
      <header class="heading">
        <h1>
          <SeatName triple={`${seat}@${host}`} />
        </h1>
        {about && <Badge state={seatState(about.state)} />}
        {home?.down && <LastKnown />}
        <SeatActions {...props} />
      </header>
      <SeatFacts {...props} />
      <div class="split">
        <div class="stack">
          <AlertsHere alerts={alerts} />
          <Tabs
            route={route}
            param="tab"
            chosen={tab}
            tabs={Object.keys(TABS).map((value) => ({ value, label: value }))}
          />
          {now.length > 0 ? <Moved {...props} now={now} /> : <Shown {...props} />}
          <Composer {...props} hidden={alerts.some(({ choices }) => choices.some(({ secret }) => secret))} />
        </div>
        <div class="stack">
          {about && <Move {...props} />}
          <Messages {...props} />
        </div>
      </div>
    </div>
  );
}
