import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Ending } from "./connection.js";
import type * as Bundle from "./terminal.js";

const KEYS: Array<[label: string, name: string, keys: string]> = [
  ["Esc", "Escape", "\x1b"],
  ["Tab", "Tab", "\t"],
  ["⇧Tab", "Shift+Tab", "\x1b[Z"],
  ["←", "Left", "\x1b[D"],
  ["↓", "Down", "\x1b[B"],
  ["↑", "Up", "\x1b[A"],
  ["→", "Right", "\x1b[C"],
];
const NOT_LOADED = { message: "The terminal could not be loaded.", hint: "Check that `rig ui` runs, and reload." };

let loading: Promise<typeof Bundle> | undefined;

async function load(): Promise<typeof Bundle> {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "terminal.css" });
  const styled = new Promise((onload, onerror) => document.head.append(Object.assign(link, { onload, onerror })));
  const [bundle] = await Promise.all([import(new URL("terminal.js", import.meta.url).href), styled]);
  return bundle;
}

/** A press that took the focus would close a phone's keyboard. */
const keepFocus = (event: Event): void => event.preventDefault();

function Session({ host, seat, onEnd }: { host: string; seat: string; onEnd(ending: Ending): void }): JSX.Element {
  const screen = useRef<HTMLDivElement>(null);
  const controlKey = useRef<HTMLButtonElement>(null);
  const terminal = useRef<Bundle.OpenTerminal | undefined>(undefined);
  const [control, setControl] = useState(false);
  useEffect(() => {
    let shown = true;
    loading ??= load();
    loading
      .then(({ openTerminal }) => {
        if (!shown || !screen.current) return undefined;
        const events = { leave: () => controlKey.current?.focus(), control: setControl };
        terminal.current = openTerminal(screen.current, { host, seat }, events);
        screen.current.closest("section")?.scrollIntoView({ block: "nearest" });
        return terminal.current.ended;
      })
      .catch(() => NOT_LOADED)
      .then((ending) => shown && ending && onEnd(ending));
    return () => {
      shown = false;
      terminal.current?.close();
    };
  }, []);
  return (
    <section class="panel terminal-pane" aria-label="Terminal">
      <div class="terminal-frame">
        <div class="terminal-screen" ref={screen} />
      </div>
      <div class="terminal-keys">
        <button
          type="button"
          ref={controlKey}
          aria-pressed={control}
          onMouseDown={keepFocus}
          onClick={() => terminal.current?.toggleControl()}
        >
          Ctrl
        </button>
        {KEYS.map(([label, name, keys]) => (
          <button
            key={name}
            type="button"
            aria-label={name}
            onMouseDown={keepFocus}
            onClick={() => terminal.current?.press(keys)}
          >
            {label}
          </button>
        ))}
        <span class="faint">F6 leaves the terminal; Ctrl-b d closes it</span>
      </div>
    </section>
  );
}

/** A real terminal on a seat, for as long as it is shown. */
export function TerminalPane({ host, seat }: { host: string; seat: string }): JSX.Element {
  const [ending, setEnding] = useState<Ending>();
  // The message takes the focus, not its button: keys that were meant for the seat must not open it again.
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => notice.current?.focus(), [ending]);
  if (!ending) return <Session key={`${seat}@${host}`} host={host} seat={seat} onEnd={setEnding} />;
  return (
    <div class="panel empty" role="status" tabIndex={-1} ref={notice} onKeyDown={(event) => event.stopPropagation()}>
      <strong>{ending === "detached" ? "The terminal is closed." : ending.message}</strong>
      {ending !== "detached" && <p>{ending.hint}</p>}
      <button type="button" onClick={() => setEnding(undefined)}>
        Open it again
      </button>
    </div>
  );
}
