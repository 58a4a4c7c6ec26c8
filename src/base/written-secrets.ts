import { MASK } from "./masker.js";

/** What comes before a secret that is written out: `API_KEY=`, `--password `, `Bearer ` or a URL's user. */
const BEFORE_SECRET =
  /(?:key|token|secret|password|passwd)s?["']?(?:=|: ?)["']?|--(?:[a-z]{1,20}-)?(?:key|token|secret|password) ["']?|\b(?:Bearer|Basic) |:\/\/[\w.%-]{0,64}:(?=[\w.%+=~-]{8,256}@)/;
/** It has a digit and nothing that a shell acts on, so a mask cannot hide a second command or an ordinary word. */
const WRITTEN_SECRET = /(?=[\w.%+=/~-]{0,256}\d)\w[\w.%+=/~-]{7,}/;
const INLINE_SECRET = new RegExp(`(${BEFORE_SECRET.source})${WRITTEN_SECRET.source}`, "gi");
/** The keys of model providers, GitHub, GitLab, Slack, npm, AWS and Google, which say by their start what they are. */
const KNOWN_TOKEN =
  /(?<![\w-])(?:(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_(?=[A-Za-z0-9]{36})|AIza)(?=[\w-]{0,256}[\dA-Z])[\w-]{20,}|AKIA[0-9A-Z]{16})/g;

/** Masks what looks like a secret, for text whose secrets no `Masker` may know. */
export function maskWrittenSecrets(text: string): string {
  return text.replace(INLINE_SECRET, `$1${MASK}`).replace(KNOWN_TOKEN, MASK);
}
