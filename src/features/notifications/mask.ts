import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import { MASK, type Masker } from "../../base/masker.js";
import { maskWrittenSecrets } from "../../base/written-secrets.js";

/** A shorter start of a secret, such as `https://`, is as likely to be ordinary text. */
const SHORTEST_START = 10;

/** A summary is cut to length before it is masked, so it may end inside a secret. */
function maskCutSecret(text: string, { forms }: Masker): string {
  if (!text.endsWith("…")) return text;
  for (const form of forms) {
    const start = text.lastIndexOf(form.slice(0, SHORTEST_START));
    if (start >= 0 && form.startsWith(text.slice(start, -1))) return `${text.slice(0, start)}${MASK}…`;
  }
  return text;
}

/** The alert as it may leave the mesh. Its own host masks the secrets that it knows, and then the notifier's host does. */
export function maskAlert(alert: Alert, masker: Masker): Alert {
  const mask = (text: string): string => maskWrittenSecrets(maskCutSecret(masker.text(text), masker));
  return {
    ...alert,
    summary: mask(alert.summary),
    detail: mask(alert.detail),
    body: mask(alert.body),
    action: mask(alert.action),
    choices: alert.choices.map((choice) => ({ ...choice, label: mask(choice.label) })),
  };
}
