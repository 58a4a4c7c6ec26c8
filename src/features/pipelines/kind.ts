import { existsSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { field } from "../../base/json.js";
import { DataFile } from "../../platform/files/data-file.js";
import { FILE_KINDS, type FileKind, hasTopKey } from "../../platform/files/kind.js";
import { ANYTHING } from "../../platform/files/schema.js";
import { readSource } from "../../platform/files/source.js";
import { DEFAULT_FILES } from "../seats/source.js";

/** By the keys at its top or, if they do not say, by its name. A file with mistakes in it is still told. */
export function kindOf(path: string): FileKind {
  const source = readSource(path);
  const written = FILE_KINDS.find(({ key }) => hasTopKey(source.text, key));
  if (written) return written.kind;
  const { data } = new DataFile(path, ANYTHING, { source });
  const parsed = FILE_KINDS.find(({ key }) => field(data, key) !== undefined);
  return parsed?.kind ?? (/^agents\.(ya?ml|json)$/.test(basename(path)) ? "pipeline" : "rig");
}

/** The file at `path`, or the files of the usual names in that folder. */
export function filesAt(path: string): string[] {
  if (!existsSync(path)) return [];
  return statSync(path).isDirectory() ? DEFAULT_FILES.map((name) => join(path, name)).filter(existsSync) : [path];
}
