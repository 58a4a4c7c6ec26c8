import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { drawnAddress } from "../route.js";
import { notify } from "./notices.js";
import { Stored } from "./stored.js";

/** Text that someone has typed, and that has not been used yet. */
export class Draft extends Stored<string> {
  /** While this is set, the action that took the text decides what becomes of it. */
  sending = false;

  constructor(
    key: string,
    readonly secret: boolean,
  ) {
    super(secret ? undefined : `draft ${key}`, "");
  }
}

const drafts = new Map<string, Draft>();

export function keptDraft(key: string): Draft {
  const kept = drafts.get(key) ?? new Draft(key, false);
  drafts.set(key, kept);
  return kept;
}

/** Calls `vanished` if the component goes away because of a change in the mesh, and not because its page was left. */
export function useVanishing(vanished: () => void, key?: unknown): void {
  const address = useRef("");
  address.current = drawnAddress();
  useLayoutEffect(() => () => void (address.current === drawnAddress() && vanished()), [key]);
}

/** `key` names what the text is for, so it never turns up in the field of something else. A secret goes with its field. */
export function useDraft(key: string, secret = false): Draft {
  const draft = useMemo(() => (secret ? new Draft(key, true) : keptDraft(key)), [key, secret]);
  draft.use();
  useVanishing(() => {
    if (!draft.value || draft.sending || draft.secret) return;
    notify({
      tone: "warn",
      message: "What you were answering has changed or gone.",
      hint: "Nothing was sent.",
      text: draft.value,
    });
  }, draft);
  return draft;
}

/** A choice that goes with a draft, and is kept as long. */
export function useSetting(key: string): Stored<string> {
  const setting = useMemo(() => new Stored(`setting ${key}`, ""), [key]);
  setting.use();
  return setting;
}
