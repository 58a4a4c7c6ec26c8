import type { RigError } from "../../api/errors.js";
import { noteFailure } from "./output.js";

const SOME_HOSTS_MISSING = 3;

/** A command's `onMissingHost`. */
export function noteMissingHost(host: string, { message, hint }: RigError): void {
  noteFailure({ message: message.includes(host) ? message : `${host}: ${message}`, hint });
  process.exitCode = SOME_HOSTS_MISSING;
}
