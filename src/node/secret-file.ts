import { RigError } from "../api/errors.js";
import { readSource } from "../platform/files/source.js";

/** The secret in a file, without the line end that editors add. An empty file is a mistake, never "no secret". */
export function readSecret(path: string): string {
  const { text, fault } = readSource(path);
  const secret = text.trim();
  if (!fault && secret) return secret;
  throw new RigError(
    "invalid_file",
    `No secret can be read from ${path}. ${fault?.message ?? "The file is empty."}`,
    "Put the secret alone in a text file that this user can read.",
  );
}
