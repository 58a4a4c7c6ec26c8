import { type JSX, render } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Refusal } from "../protocol.js";
import { Confirmation } from "./acting/confirm.js";
import { Tray } from "./acting/tray.js";
import { alertCount } from "./alerts/needs.js";
import { type Loss, useLost } from "./live.js";
import { Hosts, useHosts } from "./mesh.js";
import { Overview } from "./overview/overview.js";
import { PAGES, SECTIONS } from "./pages.js";
import { Failure } from "./parts.js";
import { href, useRoute } from "./route.js";
import { SeatList } from "./seat-names.js";

const LOSSES: Record<Loss, Refusal> = {
  unreachable: {
    message: "The dashboard has stopped, or cannot be reached.",
    hint: "This is the last known state. Check that `rig ui` is running and that no proxy buffers its answers, or reload.",
  },
  buffered: {
    message: "Updates are being held back on their way here, so this page is out of date.",
    hint: "Turn off the proxy's buffering and compression of `text/event-stream`; in nginx, with `proxy_buffering off`.",
  },
};

const startOf = ({ pages }: (typeof SECTIONS)[number]): string => href(Object.keys(pages)[0] ?? "");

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
    if (key !== "Escape" || event.isComposing) return;
    // The browser would empty a search field that has lost the focus, with no event to say so.
    event.preventDefault();
    target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const section = SECTIONS[Number(key) - 1];
  if (section) location.assign(startOf(section));
  if (key === "t") switchTheme();
  if (key !== "/") return;
  event.preventDefault();
  const field =
    document.querySelector<HTMLElement>("main :is(input[type=search], .composer textarea)") ??
    document.querySelector<HTMLElement>("main .field");
  field?.focus();
});

function App(): JSX.Element {
  const route = useRoute();
  const hosts = useHosts();
  const lost = useLost();
  const main = useRef<HTMLElement>(null);
  const needs = alertCount(hosts);
  const Page = PAGES.get(route.name) ?? Overview;
  const nodeDown = hosts[0]?.down;

  useEffect(() => {
    document.title = `${needs ? `(${needs}) ` : ""}rigmesh`;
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
          {SECTIONS.map((section, index) => (
            <a
              key={section.label}
              href={startOf(section)}
              aria-current={Object.hasOwn(section.pages, route.name)}
              aria-keyshortcuts={String(index + 1)}
              title={`Key: ${index + 1}`}
            >
              {section.label}
              {index === 0 && needs && <span class="count warn">{needs}</span>}
            </a>
          ))}
        </nav>
        <span class={`dotted ${lost || nodeDown ? "bad" : "good"}`} role="status">
          {lost || nodeDown ? "Reconnecting" : `Live from ${hosts[0]?.id ?? "…"}`}
        </span>
        <button type="button" class="theme" aria-label="Switch theme" title="Switch theme (t)" onClick={switchTheme} />
      </header>
      <main ref={main} tabIndex={-1} class={lost || nodeDown ? "out-of-date" : ""}>
        {lost && <Failure {...LOSSES[lost]} />}
        {nodeDown && !lost && (
          <Failure
            message={`The node of ${hosts[0]?.id} does not answer.`}
            hint="This is the last known state; its seats may well be running. Start it with `rig daemon start`."
          />
        )}
        <Hosts.Provider value={hosts}>{hosts.length > 0 && <Page hosts={hosts} route={route} />}</Hosts.Provider>
      </main>
      <SeatList hosts={hosts} />
      <Tray />
      <Confirmation />
    </>
  );
}

render(<App />, document.body);
