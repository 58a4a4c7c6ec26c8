import type { JSX } from "preact";
import type { Mail } from "../../../api/gen/rigmesh/v1/messages.js";
import { Action } from "./action.js";
import { Age, Badge, Who } from "./parts.js";

/** `holder` is the host that can take it back. */
export function MailLine({ mail, who, holder }: { mail: Mail; who: string; holder?: string | undefined }): JSX.Element {
  const { id, status, reason, sentAt, preview } = mail;
  return (
    <li>
      <header>
        <Badge state={status} />
        <Who triple={who} />
        <Age at={sentAt} />
      </header>
      <p class="text">{preview}</p>
      {reason && status !== "delivered" && (
        <div class="actions">
          <span class="reason">{reason}</span>
          {holder && ["queued", "held", "unconfirmed"].includes(status) && (
            <Action action="outbox.cancel" params={{ host: holder, id }}>
              {status === "unconfirmed" ? "Clear" : "Take back"}
            </Action>
          )}
        </div>
      )}
    </li>
  );
}
