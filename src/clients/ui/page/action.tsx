import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ErrorJson } from "../../../api/errors.js";
import { type ActionName, type Params, withParams } from "../protocol.js";
import { Failure, type Parent } from "./parts.js";

type Refusal = Pick<ErrorJson, "message" | "hint">;

const NO_ANSWER = { message: "The dashboard did not answer.", hint: "Run `rig ui` again." };

interface Acting {
  busy: boolean;
  refusal: Refusal | undefined;
  /** Resolves to whether it was done. */
  perform(action: ActionName, params: Params): Promise<boolean>;
}

export function useActing(): Acting {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState<Refusal>();
  async function perform(action: ActionName, params: Params): Promise<boolean> {
    if (busy) return false;
    setBusy(true);
    const outcome: Refusal | undefined = await fetch(action, { method: "POST", body: withParams("", params) })
      .then((response) => (response.ok ? undefined : response.json()))
      .catch(() => NO_ANSWER);
    setRefusal(outcome);
    setBusy(false);
    return !outcome;
  }
  return { busy, refusal, perform };
}

interface ActionProps extends Parent {
  action: ActionName;
  params: Params;
  primary?: boolean;
  /** Asks for a line of text first; this is the field's label. */
  ask?: string;
  /** The input that the text is for. The default is `text`. */
  field?: string;
  /** Hides that text as it is typed. */
  secret?: boolean;
  /** A question that must be answered first. */
  confirm?: string;
}

/** A button that does one of the page's actions, and shows a refusal beside it. */
export function Action({
  action,
  params,
  primary,
  ask,
  field = "text",
  secret,
  confirm,
  children,
}: ActionProps): JSX.Element {
  const { busy, refusal, perform } = useActing();
  const [text, setText] = useState("");
  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (confirm && !window.confirm(confirm)) return;
    if (await perform(action, { ...params, [field]: text })) setText("");
  }
  return (
    <>
      <form class={ask ? "action asking" : "action"} onSubmit={submit}>
        {ask && (
          <input
            required
            {...(secret ? { type: "password" } : { type: "text" })}
            autocomplete="off"
            aria-label={ask}
            placeholder={ask}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        )}
        <button type="submit" class={primary ? "primary" : ""} aria-busy={busy}>
          {children}
        </button>
      </form>
      {refusal && <Failure {...refusal} />}
    </>
  );
}
