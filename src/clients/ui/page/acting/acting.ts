import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Seen } from "../../../../api/gen/rigmesh/v1/common.js";
import {
  type ActionName,
  MOST_UPLOAD_BYTES,
  type Outcome,
  type Params,
  type Refusal,
  UPLOAD_TOO_LARGE,
  withParams,
} from "../../protocol.js";
import { confirm } from "./confirm.js";
import { type Draft, useVanishing } from "./drafts.js";
import { type Awaited, notify } from "./notices.js";
import { Stored } from "./stored.js";

/** One thing for the node to do. */
export interface Order {
  action: ActionName;
  /** The verb's inputs, and `on` for a host to run it on. */
  params: Params;
  /** What is drawn beside the button. The node refuses the order if that has changed. */
  seen?: Seen | undefined;
  /** What to say once it is done, or the work to follow if its outcome may come later. */
  done: string | ((outcome: Outcome, id: string) => Awaited);
  /** A question that must be answered first. */
  confirm?: string | undefined;
  /** The text that it uses up. */
  drafts?: Draft[];
  /** It ends what that text was typed for, and has no place for the text, which is then handed back. */
  leavesText?: boolean;
  /** For the verb's `attach`. */
  files?: File[];
  /** For an order that makes something: gives its `id`, which a repeat keeps until the node has answered. */
  mint?(): string;
}

const NO_ANSWER: Refusal = {
  error: "timeout",
  message: "The dashboard did not answer, so this may or may not have been done.",
  hint: "Check that `rig ui` is running.",
};
const TOO_LARGE_FOR_PROXY: Refusal = {
  message: "A proxy refused this request as too large.",
  hint: "Raise its limit on the size of a request, or send less.",
};
/** After these the node may have done it. */
const UNDECIDED = ["timeout", "node_unreachable", "database_unavailable"];

/** The id of the last order that made something, until the node has answered it. */
const unanswered = new Stored<{ request: string; id: string } | undefined>("unanswered", undefined);

function bodyOf(params: Params, files: File[]): string | FormData {
  const query = withParams("", params);
  if (files.length === 0) return query;
  const form = new FormData();
  form.set("params", query);
  for (const file of files) form.append("file", file);
  return form;
}

async function post({
  action,
  params,
  seen,
  mint,
  files = [],
}: Order): Promise<{ outcome: Outcome; id: string } | Refusal> {
  if (files.reduce((sum, { size }) => sum + size, 0) > MOST_UPLOAD_BYTES) return UPLOAD_TOO_LARGE;
  const request = withParams(action, { ...params, files: files.map(({ name, size }) => `${name} ${size}`).join() });
  const id = mint && (unanswered.value?.request === request ? unanswered.value.id : mint());
  if (id) unanswered.set({ request, id });
  const body = bodyOf({ id, ...params, seen: seen?.subject, version: seen?.version }, files);
  const result: { outcome: Outcome; id: string } | Refusal = await fetch(action, { method: "POST", body })
    .then(async (response) => {
      if (response.status === 413) return TOO_LARGE_FOR_PROXY;
      return response.ok ? { outcome: await response.json(), id } : response.json();
    })
    .catch(() => NO_ANSWER);
  if (id && ("outcome" in result || !UNDECIDED.includes(result.error ?? ""))) unanswered.set(undefined);
  return result;
}

export interface Acting {
  busy: boolean;
  refusal: Refusal | undefined;
  /** Resolves to its outcome, if it was done. */
  perform(order: Order): Promise<(Outcome & { id: string }) | undefined>;
}

/** For the controls of one thing: they do one order at a time, and its outcome is shown even if they have gone by then. */
export function useActing(): Acting {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState<Refusal>();
  const now = useRef({ busy, refusal, shown: true }).current;
  now.refusal = refusal;
  useLayoutEffect(() => () => void Object.assign(now, { shown: false }), []);
  useVanishing(
    () => now.refusal && !now.busy && notify({ tone: "bad", message: now.refusal.message, hint: now.refusal.hint }),
  );

  async function carryOut(order: Order): ReturnType<Acting["perform"]> {
    const { done, drafts = [] } = order;
    const typed = drafts.map((draft) => draft.value);
    const text = typed.filter((each, index) => each && !drafts[index]?.secret).join("\n");
    for (const draft of drafts) draft.sending = true;
    const result = await post(order);
    for (const draft of drafts) draft.sending = false;
    if (!("outcome" in result)) {
      if (now.shown) setRefusal(result);
      else notify({ tone: "bad", message: result.message, hint: result.hint, text });
      return undefined;
    }
    const { outcome, id } = result;
    setRefusal(undefined);
    drafts.forEach((draft, index) => {
      // Whatever was typed on in the meantime stays.
      const sent = typed[index] ?? "";
      if (draft.value.startsWith(sent)) draft.set(draft.value.slice(sent.length));
    });
    if (typeof done !== "string") notify({ tone: "busy", message: "", text, awaited: done(outcome, id) });
    else if (order.leavesText && text) notify({ tone: "warn", message: done, hint: "Your text was not sent.", text });
    else notify(outcome.note ? { tone: "warn", message: outcome.note } : { tone: "good", message: done });
    return { ...outcome, id };
  }

  async function perform(order: Order): ReturnType<Acting["perform"]> {
    if (now.busy) return undefined;
    now.busy = true;
    try {
      if (order.confirm && !(await confirm(order.confirm))) return undefined;
      setBusy(true);
      return await carryOut(order);
    } finally {
      now.busy = false;
      setBusy(false);
    }
  }
  return { busy, refusal, perform };
}
