import { UMASK_VARIABLE } from "../../api/environment.js";

/**
 * Runs `work` under the umask of the caller whose environment this is. A program that `work` starts inherits it.
 * The mask belongs to the whole process, so `work` must be synchronous.
 */
export function withUmask<T>(env: NodeJS.ProcessEnv | undefined, work: () => T): T {
  const written = env?.[UMASK_VARIABLE] ?? "";
  if (!/^[0-7]{3}$/.test(written)) return work();
  const own = process.umask(Number.parseInt(written, 8));
  try {
    return work();
  } finally {
    process.umask(own);
  }
}
