import type { JSX } from "preact";
import { SteadyButton } from "./steady.js";
import { Stored } from "./stored.js";

const asked = new Stored<{ question: string; answer(yes: boolean): void } | undefined>(undefined, undefined);

/** The browser's own dialog would take a held Enter for a yes. */
export function confirm(question: string): Promise<boolean> {
  return new Promise<boolean>((answer) => asked.set({ question, answer })).finally(() => asked.set(undefined));
}
addEventListener("hashchange", () => asked.value?.answer(false));

function open(dialog: HTMLDialogElement | null): void {
  dialog?.showModal();
}

export function Confirmation(): JSX.Element | null {
  const { question, answer } = asked.use() ?? {};
  if (!question || !answer) return null;
  // Closing it gives the focus back to the button that opened it.
  const close = (button: HTMLElement, value: string): void => button.closest("dialog")?.close(value);
  return (
    <dialog
      ref={open}
      aria-label={question}
      onClose={({ currentTarget }) => answer(currentTarget.returnValue === "yes")}
    >
      <p>{question}</p>
      <div class="actions">
        <button type="button" onClick={({ currentTarget, detail }) => detail < 2 && close(currentTarget, "no")}>
          No
        </button>
        <SteadyButton primary meaning={question} onPress={(button) => close(button, "yes")}>
          Yes
        </SteadyButton>
      </div>
    </dialog>
  );
}
