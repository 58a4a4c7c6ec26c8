// Times here are the system's, in milliseconds since 1970: agents record them, also while no node runs.

export type TurnOutcome =
  | "completed"
  | "interrupted"
  /** The account's usage limit. A mere "too many requests" is `failed`. */
  | "limited"
  /** The model refused the login. */
  | "signed_out"
  | "context_full"
  /** Any other error of the model, after the agent's own retries. */
  | "failed";

export interface TurnEnd {
  /** No two turns of a seat end at the same time, so this also tells a new end from one that was acted on. */
  at: number;
  outcome: TurnOutcome;
  /** The error, in one line. */
  detail?: string;
  /** When the limit ends, if the model said so. */
  resetsAt?: number;
  /** The agent will go on by itself, up to two minutes after `resetsAt`, unless `dismissLimit` is called. */
  continues?: boolean;
}

/** The agent lost sight of what it was doing. */
export interface ContextReset {
  /** It also tells a new reset from one that was acted on. */
  at: number;
  /** A cleared conversation counts as `started`. */
  cause: "started" | "resumed" | "compacted";
}

/** What one launch of an agent has said of its work. Every node reads the same, whenever it started. */
export interface Signals {
  /** When it last began a turn or finished a step. This changes with no notice: read it when a deadline comes. */
  progressAt: number;
  /** How the last turn that ended did so. It stands during the next one. */
  turn?: TurnEnd;
  reset?: ContextReset;
  /** The model's error, while the agent tries again by itself within a turn. */
  retrying?: string;
}

/** How the node watches and steers an agent. Each action may be repeated, and none waits behind deliveries. */
export interface AgentControl {
  /** A change is announced as one of state is: by output, or by `Channel.onStateChange`. */
  signals(): Promise<Signals>;
  /** Ends the turn and the command that it runs, and leaves no draft. True once the agent is idle, or if it was. */
  interrupt(): Promise<boolean>;
  /** Has an idle agent compact its conversation. True once it has, and `reset` says so. */
  compact(): Promise<boolean>;
  /** Closes a dialog about a limit, and keeps the agent from going on by itself at the reset. */
  dismissLimit(): Promise<void>;
}
