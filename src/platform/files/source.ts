import { isUtf8 } from "node:buffer";
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { messageOf, systemCode } from "../../api/errors.js";
import { formatBytes, LIMITS } from "../../api/limits.js";
import { isDescriptorPath } from "../../base/descriptor-path.js";

/** A problem at an offset into a file's text. */
export interface Fault {
  offset: number;
  message: string;
  hint: string;
  /** It quotes no value, so it may be said of a file of secrets. */
  discreet?: true;
}

export interface Source {
  /** With no byte-order mark, and LF line ends. */
  text: string;
  /** If set, `text` serves only to place the fault. */
  fault?: Fault;
}

export function readSource(file: string): Source {
  let descriptor: number | undefined;
  const notAFile = (what: string): Source =>
    refused(`This is ${what}, not a file.`, "Give the path of a YAML or JSON file.");
  if (isDescriptorPath(file)) return notAFile("a pipe or a device");
  try {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer for ever.
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) return notAFile(stats.isDirectory() ? "a folder" : "a pipe or a device");
    if (stats.size > LIMITS.fileBytes) {
      return refused(
        `The file is over the limit of ${formatBytes(LIMITS.fileBytes)}.`,
        "Move long texts into files of their own.",
      );
    }
    return decode(readFileSync(descriptor));
  } catch (thrown) {
    return systemCode(thrown) === "ENOENT"
      ? refused("The file does not exist.", "Check the path.")
      : refused(`The file cannot be read (${messageOf(thrown)}).`, "Check the path and its permissions.");
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function refused(message: string, hint: string): Source {
  return { text: "", fault: { offset: 0, message, hint } };
}

export function decode(bytes: Buffer): Source {
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const offset = text.indexOf(isUtf8(bytes) ? "\0" : "\uFFFD");
  if (offset < 0) return { text };
  return {
    text,
    fault: { offset, message: "The file is not UTF-8 text.", hint: "Save it again as UTF-8.", discreet: true },
  };
}
