import type { Environment } from "../../api/environment.js";

const UTF8_LOCALE = process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";

/** A pane always speaks UTF-8, and a program whose locale says otherwise mangles all but ASCII. */
export function withUtf8Locale(env: Environment): Environment {
  if (/utf-?8/i.test(env.LC_ALL || env.LC_CTYPE || env.LANG || "")) return env;
  // The variable that decides is replaced, but for LANG, whose language is worth keeping.
  const name = env.LC_ALL ? "LC_ALL" : env.LC_CTYPE || env.LANG ? "LC_CTYPE" : "LANG";
  return { ...env, [name]: UTF8_LOCALE };
}
