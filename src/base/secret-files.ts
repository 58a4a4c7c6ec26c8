const SECRET_FILE =
  /(^|\/)(\.env(\.(?!(example|sample|template)$)[^/]+)?|secrets\.ya?ml|\.ssh\/.*|\.claude\/\.credentials\.json|(\.codex|\.pi\/agent)\/auth\.json)$/is;

/** Whether the file at `path` must stay on its host: a project's own secrets, or a login in a repository of dot files. */
export function holdsSecrets(path: string): boolean {
  return SECRET_FILE.test(path);
}
