import { UMASK_VARIABLE } from "../../api/environment.js";

/** In three octal digits. */
export function umaskIn(env: NodeJS.ProcessEnv | undefined): string | undefined {
  return env?.[UMASK_VARIABLE]?.match(/^[0-7]{3}$/)?.[0];
}

/**
 * Runs `work` under the umask of the caller whose environment this is. A program that `work` starts inherits it.
 * The mask belongs to the whole process, so `work` must be synchronous.
 */
export function withUmask<T>(env: NodeJS.ProcessEnv | undefined, work: () => T): T {
  const written = umaskIn(env);
  if (!written) return work();
  const own = process.umask(Number.parseInt(written, 8));
  try {
    return work();
  } finally {
    process.umask(own);
  }
}
