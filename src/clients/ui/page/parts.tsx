import type { ComponentChildren, JSX } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { ErrorJson } from "../../../api/errors.js";
import { splitTriple } from "../../../api/names.js";
import { stringifyJson } from "../../../base/json.js";
import type { Reading } from "../protocol.js";
import { age, tone, words } from "./format.js";
import { Hosts } from "./mesh.js";
import { href, type Route, seatHref } from "./route.js";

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
      {seat}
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

export function Panel({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, command, children }: Parent & { title: string; command?: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

/** A hint, with what it quotes in backticks set as code. */
export function Hint({ text }: { text: string }): JSX.Element {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Failure({ message, hint }: Pick<ErrorJson, "message" | "hint">): JSX.Element {
  return (
    <p class="notice bad" role="alert">
      <strong>{message}</strong>
      <span>
        <Hint text={hint} />
      </span>
    </p>
  );
}

/** Says why a reading is missing or old. */
export function Trouble({ reading: { value, error } }: { reading: Reading<unknown> }): JSX.Element | null {
  if (!error) return null;
  return <Failure message={error.message} hint={value ? "This is the last known state." : error.hint} />;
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

const MOST_SHOWN = 100_000;

/** Text as it is, and anything else as JSON. */
export function Data({ label, value }: { label: string; value: unknown }): JSX.Element {
  const [whole, setWhole] = useState(false);
  const text = typeof value === "string" ? value : stringifyJson(value ?? null, 2);
  const cut = !whole && text.length > MOST_SHOWN;
  return (
    <figure class="data" aria-label={label}>
      <figcaption>{label}</figcaption>
      <pre>{cut ? text.slice(0, MOST_SHOWN) : text}</pre>
      {cut && (
        <button type="button" onClick={() => setWhole(true)}>
          Show all {text.length.toLocaleString()} characters
        </button>
      )}
    </figure>
  );
}

interface TabsProps {
  route: Route;
  param: string;
  tabs: Array<{ value?: string; label: string; count?: number }>;
}

/** Links that set one parameter of the route. */
export function Tabs({ route: { name, params }, param, tabs }: TabsProps): JSX.Element {
  return (
    <nav class="tabs" aria-label={param}>
      {tabs.map(({ value, label, count }) => (
        <a
          key={label}
          href={href(name, { ...params, limit: "", [param]: value })}
          aria-current={params[param] === value}
        >
          <span>{label}</span>
          {count !== undefined && <span class="count">{count.toLocaleString()}</span>}
        </a>
      ))}
    </nav>
  );
}

const MOST_ROWS = 1000;

export function rowLimit({ params }: Route): number {
  return Number(params.limit) || 50;
}

export function More({ route }: { route: Route }): JSX.Element {
  const limit = rowLimit(route);
  if (limit >= MOST_ROWS) return <p class="more">These are the newest {MOST_ROWS.toLocaleString()}.</p>;
  return (
    <a class="more" href={href(route.name, { ...route.params, limit: String(Math.min(limit * 4, MOST_ROWS)) })}>
      Show older
    </a>
  );
}
