import type { JSX } from "preact";
import type { Outcome } from "../../protocol.js";
import { Failure, type Parent } from "../parts.js";
import { type Acting, type Order, useActing } from "./acting.js";
import type { Draft } from "./drafts.js";
import { type ButtonLook, SteadyButton } from "./steady.js";

interface ButtonProps extends ButtonLook, Order {
  acting: Acting;
  /** The form's required fields must be filled in first. That goes without saying for the one that `submits`. */
  needsText?: boolean;
  onDone?(outcome: Outcome): void;
}

/** One of the buttons of a `Controls`. */
export function Button({
  acting,
  primary,
  submits,
  needsText = submits,
  onDone,
  children,
  ...order
}: ButtonProps): JSX.Element {
  async function press({ form }: HTMLButtonElement): Promise<void> {
    if (needsText && !form?.reportValidity()) return;
    const outcome = await acting.perform(order);
    if (outcome) onDone?.(outcome);
  }
  const meaning = JSON.stringify([order.action, order.seen, order.params.id, order.params.step, order.params.choice]);
  return (
    <SteadyButton {...{ meaning, primary, submits }} busy={acting.busy} onPress={press}>
      {children}
    </SteadyButton>
  );
}

/** The fields and buttons for one thing, with the refusal of its last order. */
export function Controls({ acting: { refusal }, children }: Parent & { acting: Acting }): JSX.Element {
  return (
    <form class="actions" onSubmit={(event) => event.preventDefault()}>
      {children}
      {refusal && <Failure {...refusal} />}
    </form>
  );
}

/** A button that stands alone. */
export function Action(props: Omit<ButtonProps, "acting">): JSX.Element {
  const acting = useActing();
  return (
    <Controls acting={acting}>
      <Button acting={acting} {...props} />
    </Controls>
  );
}

const MOST_ROWS = 8;
/** A phone's keyboard has no Shift+Enter, so there Enter adds a line. */
const touch = matchMedia("(pointer: coarse)");

function submitOnEnter(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || touch.matches) return;
  const button = event.currentTarget.form?.querySelector<HTMLElement>("[type=submit]");
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
}

interface FieldProps {
  draft: Draft;
  label: string;
  placeholder?: string;
  optional?: boolean;
  /** Its least height. With 0 it takes one line only, and with over 2, Enter adds a line. */
  rows?: number;
  /** The id of a list of suggestions, for a field of one line. */
  list?: string | undefined;
}

export function Field({ draft, label, placeholder = label, optional, rows = 1, list }: FieldProps): JSX.Element {
  const shared = {
    class: "field",
    required: !optional,
    autocomplete: "off",
    "aria-label": label,
    placeholder,
    value: draft.value,
    onInput: (event: { currentTarget: { value: string } }) => draft.set(event.currentTarget.value),
  };
  if (draft.secret) return <input type="password" {...shared} />;
  if (rows === 0 || list) return <input type="text" list={list} autocapitalize="off" {...shared} />;
  const lines = Math.min(draft.value.split("\n").length, MOST_ROWS);
  return <textarea rows={Math.max(rows, lines)} onKeyDown={(event) => rows <= 2 && submitOnEnter(event)} {...shared} />;
}
