import { type JSX, render } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { ItemPage } from "./item.js";
import { useLost } from "./live.js";
import { type Host, Hosts, useHosts } from "./mesh.js";
import { alertsOf } from "./needs.js";
import { Overview } from "./overview.js";
import { Failure } from "./parts.js";
import { QueuePage } from "./queue.js";
import { href, type Route, useRoute } from "./route.js";
import { RunPage } from "./run.js";
import { RunsPage } from "./runs.js";
import { SeatPage } from "./seat.js";

const PAGES = new Map<string, (props: { hosts: Host[]; route: Route }) => JSX.Element>([
  ["seat", SeatPage],
  ["queue", QueuePage],
  ["item", ItemPage],
  ["runs", RunsPage],
  ["run", RunPage],
]);

const SECTIONS = [
  { label: "Overview", pages: ["", "seat"] },
  { label: "Queue", pages: ["queue", "item"] },
  { label: "Runs", pages: ["runs", "run"] },
];

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";

function switchTheme(): void {
  const dark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.style.colorScheme);
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const section = SECTIONS[Number(key) - 1];
  if (section) location.assign(href(section.pages[0] ?? ""));
  if (key === "t") switchTheme();
  if (key !== "/") return;
  event.preventDefault();
  document.querySelector<HTMLElement>("input[type=search], textarea")?.focus();
});

function App(): JSX.Element {
  const route = useRoute();
  const hosts = useHosts();
  const lost = useLost();
  const main = useRef<HTMLElement>(null);
  const needs = alertsOf(hosts).length;
  const Page = PAGES.get(route.name) ?? Overview;
  const nodeDown = hosts[0]?.down;

  useEffect(() => {
    document.title = `${needs > 0 ? `(${needs}) ` : ""}rigmesh`;
  }, [needs]);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [route.name, route.params.id, route.params.seat]);

  return (
    <>
      <header class="top">
        <a class="brand" href={href("")}>
          <img src="icon.svg" alt="" />
          rigmesh
        </a>
        <nav aria-label="Pages">
          {SECTIONS.map(({ label, pages }, index) => (
            <a
              key={label}
              href={href(pages[0] ?? "")}
              aria-current={pages.includes(route.name)}
              aria-keyshortcuts={String(index + 1)}
              title={`Key: ${index + 1}`}
            >
              {label}
              {index === 0 && needs > 0 && <span class="count warn">{needs}</span>}
            </a>
          ))}
        </nav>
        <span class={`dotted ${lost || nodeDown ? "bad" : "good"}`} role="status">
          {lost || nodeDown ? "Reconnecting" : `Live from ${hosts[0]?.id ?? "…"}`}
        </span>
        <button type="button" class="theme" aria-label="Switch theme" title="Switch theme (t)" onClick={switchTheme} />
      </header>
      <main ref={main} tabIndex={-1}>
        {lost && (
          <Failure message="The dashboard has stopped." hint="This is the last known state. Run `rig ui` again." />
        )}
        <Hosts.Provider value={hosts}>{hosts.length > 0 && <Page hosts={hosts} route={route} />}</Hosts.Provider>
      </main>
    </>
  );
}

render(<App />, document.body);
