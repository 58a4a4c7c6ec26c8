/** Settings of the node that no seat, step or server it starts may see. */
export const NODE_SECRETS = ["OPENRIG_AUTH_BEARER_TOKEN", "OPENRIG_DATABASE_URL", "OPENRIG_METRICS_TOKEN"]
  .flatMap((name) => [name, `${name}_FILE`])
  .concat("OPENRIG_PEERS", "OPENRIG_RIGS");

/**
 * For the node alone, and read only as a process starts. Once it has freed one large block, glibc would keep up to twice
 * that size of free memory for each thread, and the embedded database frees blocks of 9 MB as it starts.
 */
export const MALLOC_SETTINGS = {
  GLIBC_TUNABLES: "glibc.malloc.mmap_threshold=1500000:glibc.malloc.trim_threshold=1500000",
};

/** The variables that make a process a seat. */
export const SEAT_NAME_VARIABLE = "OPENRIG_SESSION_NAME";
export const SEAT_TOKEN_VARIABLE = "OPENRIG_SEAT_TOKEN";

/** These describe the caller's terminal, so a pane must not inherit them. */
export const TERMINAL_VARIABLES = ["TMUX", "TMUX_PANE", "STY", "TERM", "COLUMNS", "LINES"];

export type Environment = Record<string, string>;

export function withoutVariables(env: NodeJS.ProcessEnv, names: readonly string[]): Environment {
  const kept: Environment = {};
  for (const [name, value] of Object.entries(env)) {
    if (value !== undefined && !names.includes(name)) kept[name] = value;
  }
  return kept;
}

/** Carries a caller's umask, in octal, with its environment. */
export const UMASK_VARIABLE = "RIGMESH_UMASK";

/** What a client sends so that programs run as they would in its own shell. */
export function callerEnvironment(env: NodeJS.ProcessEnv): Environment {
  return { ...withoutVariables(env, []), [UMASK_VARIABLE]: process.umask().toString(8).padStart(3, "0") };
}
