import type { ComponentChildren, JSX } from "preact";
import type { InboxEntry } from "../../../api/gen/rigmesh/v1/messages.js";
import { Action } from "./action.js";
import { plural } from "./format.js";
import { useViews } from "./live.js";
import { MailLine } from "./mail.js";
import { type Host, seatsOf } from "./mesh.js";
import { Age, Empty, Hint, Panel, useNow, Who } from "./parts.js";
import { href } from "./route.js";

const MOST_SHOWN = 50;
const MOST_UNDELIVERED_SHOWN = 5;

/** Every message is in the outbox for a moment. */
const LATE_MS = 1000;

interface Need {
  key: string;
  label: string;
  tone: string;
  at: string | undefined;
  who: ComponentChildren;
  body: string;
  answer: ComponentChildren;
}

function Open({ to, children = "Open" }: { to: string; children?: string }): JSX.Element {
  return (
    <a class="button" href={to}>
      {children}
    </a>
  );
}

/** The node names the command that answers an entry; this is the same as a button. */
function answerTo({ id, host, kind, action }: InboxEntry): Pick<Need, "label" | "tone" | "answer"> {
  const params = { host, id };
  const card = (label: string, tone: string, ...answer: JSX.Element[]) => ({ label, tone, answer });
  const dismiss = (
    <Action action="dismiss" params={params}>
      Dismiss
    </Action>
  );
  const item = <Open to={href("item", params)} />;
  if (kind === "step") {
    const [run, step] = id.split("/");
    const resume = (
      <Action primary action="resume" params={{ host, id: run }}>
        Resume
      </Action>
    );
    return card("Run waits", "warn", resume, <Open to={href("run", { host, id: run, step })} />);
  }
  if (action.startsWith("rig queue resolve")) {
    const decide = (
      <Action primary action="resolve" params={params} ask="Your decision">
        Decide
      </Action>
    );
    return card("Decision", "warn", decide, item);
  }
  if (action.startsWith("rig queue done"))
    return card(
      "Task",
      "busy",
      <Action primary action="done" params={params}>
        Mark done
      </Action>,
      item,
    );
  if (action.startsWith("rig outbox release"))
    return card(
      "Messages held",
      "warn",
      <Action primary action="release" params={params}>
        Release
      </Action>,
      dismiss,
    );
  return kind === "message" ? card("Message", "busy", dismiss) : card("Stuck", "warn", <code>{action}</code>);
}

function needsOn(host: Host): Need[] {
  const { id, name, link } = host;
  if (host.down) {
    const answer = <code>{link ? `rig host doctor ${name}` : "rig daemon start"}</code>;
    const who = <span class="who">{name}</span>;
    return [{ key: id, label: "Host down", tone: "bad", at: link?.lastSeen, who, body: host.problem ?? "", answer }];
  }
  const seats = seatsOf(host).flatMap(({ name: seat, state, since, ending }): Need[] => {
    const page = href("seat", { host: id, seat });
    const need = { key: page, at: since, who: <Who triple={`${seat}@${id}`} /> };
    if (state === "needs_input") {
      const answer = <Open to={page}>Answer</Open>;
      return [{ ...need, label: "Needs input", tone: "warn", body: "It is asking a question in its pane.", answer }];
    }
    if (state !== "exited") return [];
    const answer = (
      <Action primary action="restart" params={{ host: id, seat }}>
        Restart
      </Action>
    );
    return [{ ...need, label: "Seat died", tone: "bad", body: `Its program ${ending}.`, answer }];
  });
  const entries = (host.inbox?.entries ?? []).map((entry) => ({
    ...answerTo(entry),
    key: `${id} ${entry.kind} ${entry.from} ${entry.id}`,
    at: entry.at,
    who: entry.kind === "step" ? <span class="who">{link && name}</span> : <Who triple={entry.from} />,
    body: entry.body,
  }));
  return [...seats, ...entries];
}

const GRAVITY = ["bad", "warn", "busy"];

/** The gravest first, and among equals the oldest. */
export function needsOf(hosts: Host[]): Need[] {
  return hosts
    .flatMap(needsOn)
    .sort((a, b) => GRAVITY.indexOf(a.tone) - GRAVITY.indexOf(b.tone) || (a.at ?? "").localeCompare(b.at ?? ""));
}

export function Needs({ hosts }: { hosts: Host[] }): JSX.Element {
  const needs = needsOf(hosts);
  const more = needs.length > MOST_SHOWN || hosts.some(({ inbox }) => inbox?.more);
  const known = hosts.every(({ map, inbox }) => map && inbox);
  return (
    <Panel title="Needs you" aside={needs.length > 0 && <span class="count warn">{needs.length}</span>}>
      {needs.length === 0 && known && (
        <Empty title="Nothing needs you">
          Questions, decisions, seats that died and runs that wait will appear here.
        </Empty>
      )}
      <ul class="rows">
        {needs.slice(0, MOST_SHOWN).map(({ key, label, tone, at, who, body, answer }) => (
          <li key={key} class={`need ${tone}`}>
            <header>
              <strong class="dotted">{label}</strong>
              {who}
              {at && <Age at={at} suffix="" />}
            </header>
            <p class="text">{label === "Run waits" ? <Hint text={body} /> : body}</p>
            <div class="actions">{answer}</div>
          </li>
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
