import { resolve } from "node:path";
import { BoundedCache } from "../../base/bounded-cache.js";
import { DataFile, type ReadOptions } from "./data-file.js";
import type { Typed } from "./schema.js";
import { readSource } from "./source.js";

const FILES_KEPT = 8;

export type OpenFile<T> = (path: string, options?: ReadOptions) => DataFile<T>;

/**
 * A reader for the files of one schema. It skips parsing one that is as it was last time and in which nothing was found
 * wrong. The data is then shared, so do not change it.
 */
export function cachedFiles<T>(schema: Typed<T>): OpenFile<T> {
  const files = new BoundedCache<string, DataFile<T>>(FILES_KEPT);
  return (path, options = {}) => {
    const source = options.source ?? readSource(resolve(path));
    const known = files.get(path);
    if (known?.text === source.text && !source.fault && known.problems().length === 0) return known;
    return files.set(path, new DataFile(path, schema, { ...options, source }));
  };
}
