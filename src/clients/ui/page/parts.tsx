import type { ComponentChildren, JSX } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { splitTriple } from "../../../api/names.js";
import { visible } from "../../../base/visible.js";
import type { Reading, Refusal } from "../protocol.js";
import { age, tone, words } from "./format.js";
import { Hosts } from "./mesh.js";
import { seatHref } from "./route.js";

export interface Parent {
  children?: ComponentChildren;
}

/** The time, which moves on only while `everyMs` is set. */
export function useNow(everyMs: number | undefined): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = everyMs && setInterval(() => setTick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function Age({ at, suffix = " ago" }: { at: string; suffix?: string }): JSX.Element {
  const time = new Date(at);
  const now = useNow(Date.now() - time.getTime() < 60_000 ? 1000 : 20_000);
  return (
    <time dateTime={at} title={time.toLocaleString()}>
      {age(now - time.getTime()) + suffix}
    </time>
  );
}

export function Badge({ state }: { state: string }): JSX.Element {
  return <span class={`badge ${tone(state)}`}>{words(state)}</span>;
}

export function HostName({ id }: { id: string | undefined }): JSX.Element {
  return <>{useContext(Hosts).find((host) => host.id === id)?.name ?? id}</>;
}

/** A triple as one would type it here: bare on this host, and with its host's alias on another. */
export function SeatName({ triple }: { triple: string }): JSX.Element {
  const { seat, host } = splitTriple(triple);
  const elsewhere = useContext(Hosts)[0]?.id !== host;
  return (
    <span title={triple}>
      {visible(seat)}
      {host && elsewhere && (
        <span class="faint">
          @<HostName id={host} />
        </span>
      )}
    </span>
  );
}

/** Leads to the seat's page, if the triple is a seat's. */
export function Who({ triple }: { triple: string }): JSX.Element {
  const isSeat = !splitTriple(triple).seat.endsWith("@host");
  return (
    <a class="who" href={isSeat ? seatHref(triple) : undefined}>
      <SeatName triple={triple} />
    </a>
  );
}

/** Marks what was read before its host stopped answering. */
export function LastKnown(): JSX.Element {
  return <span class="stale">Last known state</span>;
}

interface PanelProps extends Parent {
  title: string;
  aside?: ComponentChildren;
  /** What it shows, so that it can say if that is missing or old. */
  reading?: Reading<unknown>;
}

export function Panel({ title, aside, reading, children }: PanelProps): JSX.Element {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {reading && <Trouble reading={reading} />}
      {children}
    </section>
  );
}

export function Empty({ title, command, children }: Parent & { title: string; command?: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {command && <code>{command}</code>}
    </div>
  );
}

/** A hint, with what it quotes in backticks set as code. */
export function Hint({ text }: { text: string }): JSX.Element {
  return (
    <span>
      {visible(text)
        .split("`")
        .map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}
    </span>
  );
}

export function Failure({ message, hint }: Refusal): JSX.Element {
  return (
    <p class="notice bad" role="alert">
      <strong>{visible(message)}</strong>
      <Hint text={hint} />
    </p>
  );
}

/** Says why a reading is missing or old. */
export function Trouble({ reading: { value, error } }: { reading: Reading<unknown> }): JSX.Element | null {
  // That our own node has stopped is said once, above every page.
  if (!error || (value && error.error === "node_unreachable")) return null;
  return <Failure message={error.message} hint={value ? "This is the last known state." : error.hint} />;
}

/** The same for a reading of each host. What several of them say is said once. */
export function Troubles({ readings }: { readings: Reading<unknown>[] }): JSX.Element {
  const byMessage = new Map(readings.map((reading) => [reading.error?.message, reading]));
  return (
    <>
      {[...byMessage].map(([message, reading]) => (
        <Trouble key={message} reading={reading} />
      ))}
    </>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
