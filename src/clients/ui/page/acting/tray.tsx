import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { FateOfMail } from "../../../../api/gen/rigmesh/v1/views.js";
import { isOpen } from "../../../../api/vocabulary.js";
import { visible } from "../../../../base/visible.js";
import { words } from "../format.js";
import { useView } from "../live.js";
import { Hint } from "../parts.js";
import { type Awaited, dismiss, type Notice, notices, notify, passes } from "./notices.js";

const PASSING_MS = 4000;

type Verdict = Pick<Notice, "tone" | "message" | "hint">;

function judge({ wanted, what }: Awaited, { status, reason: hint }: FateOfMail): Verdict {
  const waits = status === "queued" || status === "held";
  if (wanted === "cancellation") {
    if (status === "canceled") return { tone: "good", message: `${what} is canceled.` };
    if (waits || isOpen(status))
      return { tone: "busy", message: `${what} is not canceled yet.`, hint: "Its host has yet to confirm." };
    return { tone: "bad", message: `${what} could not be canceled: it is already ${words(status)}.`, hint };
  }
  if (waits) return { tone: "busy", message: `${what} is ${status}.`, hint };
  if (status === "unconfirmed") return { tone: "warn", message: `${what} may not have arrived.`, hint };
  if (["failed", "canceled"].includes(status))
    return { tone: "bad", message: `${what} ${status === "failed" ? "failed" : "was canceled"}.`, hint };
  return { tone: "good", message: `${what} has arrived.` };
}

function Card({ notice: { id, tone, message, hint, text } }: { notice: Notice }): JSX.Element {
  useEffect(() => {
    const timer = passes(tone) ? setTimeout(() => dismiss(id), PASSING_MS) : undefined;
    return () => clearTimeout(timer);
  }, [tone]);
  return (
    <li class={`notice ${tone}`}>
      <div>
        <strong class="dotted">{visible(message)}</strong>
        {hint && <Hint text={hint} />}
        {text && (tone === "bad" || tone === "warn") && <textarea readOnly aria-label="Your text" value={text} />}
      </div>
      {!passes(tone) && (
        // A double click's second half would close the next one, which may hold the only copy of some text.
        <button type="button" class="quiet" aria-label="Close" onClick={({ detail }) => detail < 2 && dismiss(id)}>
          ✕
        </button>
      )}
    </li>
  );
}

function Following({ notice, awaited }: { notice: Notice; awaited: Awaited }): JSX.Element | null {
  const { value, error } = useView("fate", { host: awaited.host, id: awaited.id });
  const unknown: Verdict | undefined = error && {
    tone: "busy",
    message: `${awaited.what}: its outcome is not known yet.`,
    hint: error.message,
  };
  const verdict = unknown ?? (value && judge(awaited, value));
  useEffect(() => {
    if (verdict && verdict.tone !== "busy") notify({ id: notice.id, text: notice.text, ...verdict });
  }, [verdict?.tone]);
  // A final one too, or the tray would be empty until the effect has run.
  return verdict ? <Card notice={{ ...notice, ...verdict }} /> : null;
}

export function Tray(): JSX.Element {
  return (
    <section class="tray" aria-label="Outcomes" aria-live="polite">
      <ul>
        {notices
          .use()
          .map((notice) =>
            notice.awaited ? (
              <Following key={notice.id} notice={notice} awaited={notice.awaited} />
            ) : (
              <Card key={notice.id} notice={notice} />
            ),
          )}
      </ul>
    </section>
  );
}
