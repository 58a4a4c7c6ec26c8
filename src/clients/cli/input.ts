import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { checkNesting, JsonText } from "../../api/data.js";
import { messageOf, RigError } from "../../api/errors.js";
import { LIMITS, tooLarge } from "../../api/limits.js";

/** The bytes of a file, or of stdin for `-`. */
export async function* readChunks(path: string): AsyncGenerator<Buffer> {
  const stream: Readable = path === "-" ? process.stdin : createReadStream(path);
  try {
    yield* stream;
  } catch (error) {
    throw new RigError(
      "file_not_found",
      `${path} cannot be read (${messageOf(error)}).`,
      "Check the path; `-` is stdin.",
    );
  }
}

/** For a file that is known by its path, and read again later. */
export function notFromStdin(): RigError {
  const message = "This file cannot come from stdin: it is known by its path, and paths in it start from its folder.";
  return new RigError("invalid_argument", message, "Save it, and give its path.");
}

export function decodeText(bytes: Buffer, what: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new RigError("invalid_file", `${what} is not UTF-8 text.`, "Save it as UTF-8, or pass on its path instead.");
  }
}

/** Stops reading at the limit, so that endless input is refused at once. */
export async function readText(path: string, what: string, limitBytes: number = LIMITS.bodyBytes): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of readChunks(path)) {
    size += chunk.length;
    if (size > limitBytes) throw tooLarge(what, limitBytes);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), path === "-" ? "The input" : path);
}

/** Text that may be given in place, as `-` for stdin, or as a file. */
export async function textFrom(
  text: string | undefined,
  file: string | undefined,
  what: string,
  limitBytes?: number,
): Promise<string | undefined> {
  if (text !== undefined && file !== undefined) {
    throw new RigError("invalid_argument", `The ${what} was given both as text and as a file.`, "Give only one.");
  }
  const path = text === "-" ? text : file;
  return path === undefined ? text : readText(path, what, limitBytes);
}

/** The value of a flag that takes JSON. It stays text, so it reaches the node as it was written. */
export function jsonFrom(flag: string, what: string, given: string): JsonText {
  // `"$(cat FILE)"` keeps a byte order mark.
  const text = given.replace(/^\uFEFF/, "");
  checkNesting(what, text);
  try {
    JSON.parse(text);
  } catch (error) {
    const hint = `Quote it for the shell, as ${flag} '{"name": "value"}', or for text ${flag} '"approved"'.`;
    throw new RigError("invalid_argument", `${flag} is not JSON: ${messageOf(error)}`, hint);
  }
  return new JsonText(text);
}
