import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import type { Masker } from "../../base/masker.js";
import { maskWrittenSecrets } from "../../base/written-secrets.js";

/**
 * A summary is cut to length before it is masked, so it may end inside a secret. A long last word is dropped whatever it
 * is: if that depended on the secrets, a peer could guess one a character at a time.
 */
const CUT_WORD = /(?<![!-~])[!-~]{6,}(?=…$)/;

/** The alert as it may leave the mesh. Its own host masks the secrets that it knows, and then the notifier's host does. */
export function maskAlert(alert: Alert, masker: Masker): Alert {
  const mask = (text: string): string => maskWrittenSecrets(masker.text(text));
  const summary = mask(alert.summary.replace(CUT_WORD, ""));
  return {
    ...alert,
    summary,
    detail: mask(alert.detail),
    body: alert.body === alert.summary ? summary : mask(alert.body),
    action: mask(alert.action),
    choices: alert.choices.map((choice) => ({ ...choice, label: mask(choice.label) })),
  };
}
