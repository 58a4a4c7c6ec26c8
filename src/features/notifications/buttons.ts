import { sameSecret, sign } from "../../base/secrets.js";

export interface Tap {
  host: string;
  alertId: string;
  choice: string;
}

/** 128 bits. A phone's notification has little room. */
const SIGNATURE_LENGTH = 32;

/** What a button posts to the reply topic. */
export function buttonText(key: string, { host, alertId, choice }: Tap): string {
  return `${host} ${alertId} ${choice} ${sign(key, [host, alertId, choice]).slice(0, SIGNATURE_LENGTH)}`;
}

/** Undefined unless this key signed it. */
export function readButton(key: string, text: string): Tap | undefined {
  const [host = "", alertId = "", ...rest] = text.split(" ");
  const tap = { host, alertId, choice: rest.slice(0, -1).join(" ") };
  return sameSecret(text, buttonText(key, tap)) ? tap : undefined;
}
