// A bundle of its own, which the page loads when a terminal is first opened.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { Params } from "../../protocol.js";
import { Connection, type Ending } from "./connection.js";
import { routeStyles } from "./styles.js";

export interface Events {
  /** The person asks for the keyboard back. */
  leave(): void;
  /** Whether the next key is to be typed with Ctrl. */
  control(held: boolean): void;
}

export interface OpenTerminal {
  ended: Promise<Ending>;
  press(keys: string): void;
  toggleControl(): void;
  close(): void;
}

const HYPERLINK = 8;
const SHIFT_ENTER = "\x1b[27;2;13~";
const NARROW_PIXELS = 600;

function withControl(keys: string): string {
  if (/^[ @-_a-z]$/.test(keys)) return String.fromCharCode(keys.charCodeAt(0) & 0x1f);
  return keys.startsWith("\x1b") && /^.[[O][A-D]$/.test(keys) ? `\x1b[1;5${keys.at(-1)}` : keys;
}

/** It has no addon for the clipboard or for links, so nothing that a pane prints reaches beyond `element`. */
export function openTerminal(element: HTMLElement, place: Params, events: Events): OpenTerminal {
  const restoreStyles = routeStyles();
  const terminal = new Terminal({
    fontFamily: getComputedStyle(element).fontFamily,
    fontSize: element.clientWidth < NARROW_PIXELS ? 11 : 13,
    // tmux keeps the history.
    scrollback: 0,
    theme: { background: "#0e1015", foreground: "#e6e8ee" },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.parser.registerOscHandler(HYPERLINK, () => true);
  terminal.open(element);
  fit.fit();
  const resizes = new ResizeObserver(() => fit.fit());
  resizes.observe(element);

  const connection = new Connection();
  const size = (): Params => ({ columns: String(terminal.cols), rows: String(terminal.rows) });
  let control = false;
  const holdControl = (held: boolean): void => {
    control = held;
    events.control(held);
  };
  terminal.onResize(() => connection.resize(size()));
  terminal.onBinary((bytes) => connection.type(Uint8Array.from(bytes, (character) => character.charCodeAt(0))));
  terminal.onData((keys) => {
    const typed = control ? withControl(keys) : keys;
    // The terminal's own reports, as of focus, pass here too and leave Ctrl held.
    if (control && (typed !== keys || keys.length === 1)) holdControl(false);
    connection.type(typed);
  });
  terminal.attachCustomKeyEventHandler((event) => {
    // The page's shortcuts are not for here.
    event.stopPropagation();
    const shiftEnter = event.key === "Enter" && event.shiftKey;
    if (!shiftEnter && event.key !== "F6") return true;
    event.preventDefault();
    if (event.type !== "keydown") return false;
    if (shiftEnter) terminal.input(SHIFT_ENTER);
    else events.leave();
    return false;
  });
  terminal.focus();

  return {
    ended: connection.run({ ...place, ...size() }, (data) => new Promise((resolve) => terminal.write(data, resolve))),
    press: (keys) => terminal.input(keys),
    toggleControl() {
      holdControl(!control);
      terminal.focus();
    },
    close() {
      resizes.disconnect();
      connection.close();
      terminal.dispose();
      restoreStyles();
    },
  };
}
