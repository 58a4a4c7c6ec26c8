import type { JSX } from "preact";
import type { Alert, Choice } from "../../../api/gen/rigmesh/v1/alerts.js";
import { byUrgency } from "../../../api/severity.js";
import { Action } from "./action.js";
import type { Host } from "./mesh.js";
import { Age, Empty, Panel, Who } from "./parts.js";
import { href } from "./route.js";

const MOST_SHOWN = 50;

/** A code that is not here is shown as it is. */
const LABELS: Record<string, string> = {
  "seat.asking": "Needs input",
  "seat.exited": "Seat died",
  "item.question": "Question",
  "item.stuck": "Overdue",
  "item.orphaned": "No owner",
  "step.waiting": "Run waits",
  "run.failed": "Run failed",
  "guard.tripped": "Messages held",
  "host.down": "Host down",
  "host.cloned": "Host cloned",
  mail: "Message",
};
const TONES: Record<string, string> = { critical: "bad", warning: "warn" };

/** The page of what the alert is about. */
function pageOf({ kind, host, subject }: Alert): string | undefined {
  if (kind === "seat") return href("seat", { host, seat: subject });
  if (kind === "item") return href("item", { host, id: subject });
  const [id, step] = subject.split("/");
  return kind === "step" ? href("run", { host, id, step }) : undefined;
}

function ChoiceButton({ alert, choice }: { alert: Alert; choice: Choice }): JSX.Element {
  const { id, host, choices } = alert;
  const { label, needsText, secret } = choice;
  return (
    <Action
      // Dismissing, unlike answering, needs no `manage` on another host.
      action={choice.id === "dismiss" ? "dismiss" : "answer"}
      params={{ host, id, choice: choice.id }}
      primary={choice === choices[0] && choice.id !== "dismiss"}
      ask={needsText ? label : ""}
      secret={secret === true}
    >
      {label}
    </Action>
  );
}

function AlertCard({ alert }: { alert: Alert }): JSX.Element {
  const { code, kind, severity, at, from, summary, detail, body, choices, action } = alert;
  const page = pageOf(alert);
  const isScreen = choices.some(({ id }) => id === "keys");
  return (
    <li class={`need ${TONES[severity] ?? "busy"}`}>
      <header>
        <strong class="dotted">{LABELS[code] ?? (code || kind)}</strong>
        <Who triple={from} />
        <Age at={at} suffix="" />
      </header>
      <p class="text">{isScreen ? summary : body}</p>
      {isScreen && <pre class="text">{detail}</pre>}
      {!isScreen && !body.includes(detail) && <p class="text">{detail}</p>}
      <div class="actions">
        {choices.map((choice) => (
          <ChoiceButton key={choice.id} alert={alert} choice={choice} />
        ))}
        {page && (
          <a class="button" href={page}>
            Open
          </a>
        )}
        {(kind === "host" || choices.length === 0) && <code>{action}</code>}
      </div>
    </li>
  );
}

/** The gravest first, and among equals the oldest. A host that is down cannot be answered, so its alerts are left out. */
export function alertsOf(hosts: Host[]): Alert[] {
  return hosts.flatMap(({ down, inbox }) => (down ? [] : (inbox?.entries ?? []))).sort(byUrgency);
}

export function Needs({ hosts }: { hosts: Host[] }): JSX.Element {
  const alerts = alertsOf(hosts);
  const more = alerts.length > MOST_SHOWN || hosts.some(({ inbox }) => inbox?.more);
  const known = hosts.every(({ down, inbox }) => down || inbox);
  // A node that has stopped can raise no alert about itself.
  const stopped = hosts.find(({ link, down }) => down && !link);
  return (
    <Panel title="Needs you" aside={alerts.length > 0 && <span class="count warn">{alerts.length}</span>}>
      {alerts.length === 0 && known && !stopped && (
        <Empty title="Nothing needs you">
          Questions, decisions, seats that died and runs that wait will appear here.
        </Empty>
      )}
      <ul class="rows">
        {stopped && (
          <li class="need bad">
            <header>
              <strong class="dotted">Host down</strong>
              <span class="who">{stopped.name}</span>
            </header>
            <p class="text">{stopped.problem}</p>
            <div class="actions">
              <code>rig daemon start</code>
            </div>
          </li>
        )}
        {alerts.slice(0, MOST_SHOWN).map((alert) => (
          <AlertCard key={`${alert.host} ${alert.id}`} alert={alert} />
        ))}
      </ul>
      {more && (
        <p class="more">
          There is more; <code>rig inbox</code> lists it all.
        </p>
      )}
    </Panel>
  );
}
