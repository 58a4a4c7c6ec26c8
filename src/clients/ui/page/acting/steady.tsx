// A live page moves under the pointer. A button here acts only once it has been in one place, and has meant one thing,
// for long enough to be read.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Parent } from "../parts.js";
import { notify } from "./notices.js";

const SETTLE_MS = 600;
/** A neighbour's label that grows by a letter moves nothing else under the pointer. */
const SLACK_PX = 8;

class Steadiness {
  #place = { x: Number.POSITIVE_INFINITY, y: 0 };
  #moved = false;
  #changed = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly button: { current: HTMLElement | null }) {}

  /** A key acts on the button that has the focus, wherever that is. */
  admits(byPointer: boolean): boolean {
    return !(byPointer ? this.#moved : this.#changed);
  }

  unsettle(changed: boolean): void {
    this.#moved = true;
    this.#changed ||= changed;
    this.button.current?.setAttribute("aria-disabled", "true");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#moved = this.#changed = false;
      this.button.current?.removeAttribute("aria-disabled");
    }, SETTLE_MS);
  }

  /** Its place in the layout, which scrolling does not change. */
  measure(): void {
    let [x, y] = [0, 0];
    for (let at: Element | null = this.button.current; at instanceof HTMLElement; at = at.offsetParent) {
      x += at.offsetLeft;
      y += at.offsetTop;
    }
    if (Math.hypot(x - this.#place.x, y - this.#place.y) <= SLACK_PX) return;
    this.#place = { x, y };
    this.unsettle(false);
  }
}

const buttons = new Set<Steadiness>();
const root = document.documentElement;
let height = 0;
let frame = 0;

function measureAll(): void {
  if (buttons.size === 0) return;
  // A page that gets shorter while it is scrolled to its end slides as a whole.
  const slid = root.scrollHeight < height && scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 1;
  height = root.scrollHeight;
  for (const button of buttons) {
    button.measure();
    if (slid) button.unsettle(false);
  }
}

function measureSoon(): void {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(measureAll);
}
new MutationObserver(measureSoon).observe(document.body, {
  subtree: true,
  childList: true,
  characterData: true,
  attributes: true,
});
new ResizeObserver(measureSoon).observe(document.body);

let pressedIn: EventTarget | null = null;

// A key that is held down would press whatever gets the focus next. It repeats only in the text area where it went down,
// so the Enter that opens a terminal is never typed into it.
addEventListener(
  "keydown",
  (event) => {
    const { key, repeat, target } = event;
    if (!repeat) pressedIn = target;
    if (!repeat || (target === pressedIn && target instanceof HTMLTextAreaElement)) return;
    if (key !== "Enter" && !(key === " " && target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export interface ButtonLook extends Parent {
  primary?: boolean | undefined;
  /** Enter in its form's fields presses it. */
  submits?: boolean | undefined;
}

interface SteadyButtonProps extends ButtonLook {
  /** What pressing it would do, and to what. */
  meaning: string;
  busy?: boolean;
  onPress(button: HTMLButtonElement): void;
}

export function SteadyButton({
  meaning,
  busy = false,
  primary,
  submits,
  onPress,
  children,
}: SteadyButtonProps): JSX.Element {
  const button = useRef<HTMLButtonElement>(null);
  const steadiness = useMemo(() => new Steadiness(button), []);
  useLayoutEffect(() => {
    const drawnBefore = buttons.has(steadiness);
    buttons.add(steadiness);
    steadiness.unsettle(drawnBefore);
  }, [meaning]);
  useLayoutEffect(() => () => void buttons.delete(steadiness), []);

  function clicked(event: MouseEvent): void {
    event.preventDefault();
    if (busy || event.detail > 1 || !button.current) return;
    measureAll();
    if (steadiness.admits(event.detail === 1)) onPress(button.current);
    else notify({ id: "moved", tone: "plain", message: "That had just moved or changed, so nothing was done." });
  }
  return (
    <button
      ref={button}
      type={submits ? "submit" : "button"}
      class={primary ? "primary" : ""}
      aria-busy={busy}
      onClick={clicked}
    >
      {children}
    </button>
  );
}
