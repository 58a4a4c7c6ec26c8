import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { MapSeat } from "../../../api/gen/rigmesh/v1/views.js";
import { parseSeat, splitTriple } from "../../../api/names.js";
import { Action, useActing } from "./action.js";
import { plural, seatState } from "./format.js";
import { useView } from "./live.js";
import { MailLine } from "./mail.js";
import { type Host, seatsOf } from "./mesh.js";
import { Age, Badge, Empty, Facts, Failure, More, Panel, SeatName, Trouble } from "./parts.js";
import { href, type Route } from "./route.js";

interface Place {
  host: string;
  seat: string;
}

function Screen({ host, seat }: Place): JSX.Element {
  const reading = useView("screen", { host, seat });
  const { value, error } = reading;
  const pane = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) pane.current?.scrollTo({ top: pane.current.scrollHeight });
  }, [value?.version]);
  return (
    <Panel title="Pane" aside={value?.text !== undefined && !error && <span class="dotted good faint">live</span>}>
      <Trouble reading={reading} />
      {value && value.text === undefined ? (
        <Empty title="This seat has no pane" command={`rig up ${parseSeat(seat).rig}`}>
          Messages wait until it runs again.
        </Empty>
      ) : (
        <pre
          class="screen"
          ref={pane}
          onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
            following.current = scrollTop + clientHeight >= scrollHeight - 8;
          }}
        >
          {value?.text}
        </pre>
      )}
    </Panel>
  );
}

const mintId = (): string => crypto.randomUUID().replaceAll("-", "");

function Composer({ host, seat, about }: Place & { about: MapSeat | undefined }): JSX.Element {
  const { busy, refusal, perform } = useActing();
  // The id changes with the text, so sending again after a lost answer is harmless.
  const [draft, setDraft] = useState({ text: "", id: "" });
  const [chosen, setChosen] = useState<boolean>();
  const wantsKeys = about?.runtime === "terminal" || about?.state === "needs_input";
  const raw = chosen ?? wantsKeys;
  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (!(await perform("send", { host, to: seat, ...draft, waitMs: "0", raw: raw ? "yes" : undefined }))) return;
    setDraft((now) => (now.id === draft.id ? { text: "", id: "" } : now));
    setChosen(undefined);
  }
  return (
    <form class="panel composer" onSubmit={submit}>
      <textarea
        required
        rows={2}
        aria-label="Message"
        placeholder={raw ? `Type into ${seat}` : `Message ${seat}`}
        value={draft.text}
        onInput={(event) => {
          setDraft({ text: event.currentTarget.value, id: mintId() });
          // A question that appears while someone types must not turn a message into its answer.
          setChosen(raw);
        }}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <div class="actions">
        <label>
          <input type="checkbox" checked={raw} onChange={() => setChosen(!raw)} /> Type it as it is, with no envelope
        </label>
        <span class="faint">Enter sends, Shift+Enter adds a line</span>
        <button type="submit" class="primary" aria-busy={busy}>
          Send
        </button>
      </div>
      {refusal && <Failure {...refusal} />}
    </form>
  );
}

function Messages({ host, seat, self, route }: Place & { self: string | undefined; route: Route }): JSX.Element {
  const { value } = useView("messages", { host, seat, limit: route.params.limit });
  // What has not left this host yet is unknown to the seat's.
  const queued = (useView("outbox", { host: self, limit: "1000" }).value?.entries ?? []).filter(
    (mail) => mail.status === "queued" && mail.kind !== "item" && mail.host === host && mail.sessionName === seat,
  );
  const arrived = value?.entries ?? [];
  const all = [...queued.filter(({ id }) => !arrived.some((mail) => mail.id === id)).reverse(), ...arrived];
  return (
    <Panel title="Messages">
      {value && all.length === 0 && (
        <Empty title="No messages yet">Whatever is sent to this seat is listed here.</Empty>
      )}
      <ul class="rows">
        {all.map((mail) => (
          <MailLine key={`${mail.from} ${mail.id}`} mail={mail} who={mail.from} holder={splitTriple(mail.from).host} />
        ))}
      </ul>
      {value?.more && <More route={route} />}
    </Panel>
  );
}

export function SeatPage({ hosts, route }: { hosts: Host[]; route: Route }): JSX.Element {
  const { host = "", seat = "" } = route.params;
  const home = hosts.find(({ id }) => id === host);
  const about = home && seatsOf(home).find(({ name }) => name === seat);
  const place = { host, seat };
  const pending = home?.counts?.pendingBySeat[seat] ?? 0;
  return (
    <div class="stack" key={`${seat}@${host}`}>
      <header class="heading">
        <h1>
          <SeatName triple={`${seat}@${host}`} />
        </h1>
        {home?.down ? <Badge state="down" /> : about && <Badge state={seatState(about.state)} />}
        {about && about.state !== "stopped" && !home?.down && (
          <div class="actions">
            <Action
              action="restart"
              params={place}
              primary={about.state === "exited"}
              confirm={about.state === "exited" ? "" : `Restart ${seat}? Its program will be ended.`}
            >
              Restart
            </Action>
          </div>
        )}
      </header>
      {about && (
        <Facts
          facts={{
            Host: home?.name,
            Runtime: about.runtime,
            Pod: about.pod,
            "In this state": <Age at={about.since} suffix="" />,
            Ended: about.ending,
            Queue: <a href={href("queue", { host, destination: seat })}>{plural(pending, "pending item")}</a>,
          }}
        />
      )}
      <div class="split">
        <div class="stack">
          <Screen {...place} />
          <Composer {...place} about={about} />
        </div>
        <Messages {...place} self={hosts[0]?.id} route={route} />
      </div>
    </div>
  );
}
