import type { JSX } from "preact";
import type { Mail } from "../../../api/gen/rigmesh/v1/messages.js";
import { splitTriple } from "../../../api/names.js";
import { Action } from "./acting/action.js";
import { Age, Badge, LastKnown, Who } from "./parts.js";

interface MailProps {
  mail: Mail;
  who: string;
  /** The host that can take it back. */
  holder: string | undefined;
  stale?: boolean | undefined;
}

export function MailLine({ mail, who, holder, stale }: MailProps): JSX.Element {
  const { kind, from, sessionName, status, reason, sentAt, preview } = mail;
  const id = kind === "item" ? mail.id : `${mail.id}@${splitTriple(from).host}`;
  const what = `The ${kind === "item" ? kind : "message"} to ${sessionName}`;
  const unsure = status === "unconfirmed";
  return (
    <li>
      <header>
        <Badge state={status} />
        <Who triple={who} />
        {stale && <LastKnown />}
        <Age at={sentAt} />
      </header>
      <p class="text">{preview}</p>
      {status !== "delivered" && (
        <div class="actions">
          <span class="reason">{reason}</span>
          {["queued", "held", "unconfirmed"].includes(status) && (
            <Action
              key={unsure}
              action="outbox.cancel"
              params={{ host: holder, id }}
              done={
                unsure
                  ? `${what} is cleared. It may have arrived.`
                  : () => ({ host: holder, id, what, wanted: "cancellation" })
              }
            >
              {unsure ? "Clear" : "Take back"}
            </Action>
          )}
        </div>
      )}
    </li>
  );
}
