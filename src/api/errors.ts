/** Every code a failure can carry. Codes are part of the public contract: scripts match on them. */
const CODES = [
  // Any command
  "invalid_argument",
  "limit_exceeded",
  "file_not_found",
  "invalid_file",
  "confirmation_required",
  "canceled",
  "timeout",
  "internal",

  // The node and its database
  "node_unreachable",
  "node_already_running",
  "port_in_use",
  "unsafe_bind",
  "home_unusable",
  "database_unavailable",
  "database_in_use",
  "disk_full",
  "schema_too_new",
  "identity_mismatch",
  "service_manager_failed",

  // Hosts
  "unknown_host",
  "host_unreachable",
  "host_is_self",
  "host_id_mismatch",
  "host_id_taken",
  "host_key_changed",
  "host_cloned",
  "host_has_backlog",
  "host_qualifier_conflict",
  "pairing_closed",
  "protocol_mismatch",
  "unauthorized",
  "remote_denied",
  "sender_forged",

  // Rigs and seats
  "rig_not_found",
  "rig_name_taken",
  "unknown_destination_rig",
  "unknown_destination_seat",
  "not_in_a_seat",
  "folder_not_writable",
  "program_not_found",
  "seat_not_running",
  "conversation_not_found",
  "conversation_in_use",
  "move_unfinished",
  "git_failed",
  "tmux_unresponsive",

  // Messages
  "seat_takes_no_messages",
  "message_not_found",
  "message_id_reuse",
  "message_already_sent",

  // Attachments
  "attachment_lost",

  // Commits
  "not_a_repository",
  "uncommitted_changes",
  "unrelated_repository",
  "invalid_commits",
  "commits_lost",
  "no_change",

  // Alerts
  "alert_gone",
  "answer_required",
  "notifier_not_found",
  "notifier_name_taken",
  "command_failed",

  // State
  "state_conflict",
  "state_not_found",

  // The queue
  "qitem_not_found",
  "qitem_not_claimable",
  "qitem_already_terminal",
  "qitem_id_reuse",
  "claim_destination_mismatch",
  "missing_closure_reason",
  "invalid_transition",
  "stale_attempt",

  // Runs
  "run_not_found",
  "run_id_reuse",
  "schedule_not_found",
  "step_not_found",
  "invalid_input",
  "step_failed",
  "step_interrupted",
  "schema_mismatch",
  "variable_missing",

  // Merges
  "no_merge_queue",
  "merge_conflict",
  "check_failed",
  "merge_declined",
  "branch_not_found",
  "branch_busy",
  "branch_diverged",

  // MCP
  "mcp_server_not_found",
  "mcp_failed",
  "http_failed",
  "mcp_tool_error",
] as const;

export type ErrorCode = (typeof CODES)[number];

export function isErrorCode(text: string): text is ErrorCode {
  return CODES.some((code) => code === text);
}

/** The one shape in which a failure is printed, stored and sent. */
export interface ErrorJson {
  error: ErrorCode;
  message: string;
  hint: string;
  [field: string]: unknown;
}

const PATH_FAULTS: Record<string, string> = {
  EACCES: "this user has no permission",
  ELOOP: "its links form a loop",
  ENAMETOOLONG: "its name is too long",
  ENOTDIR: "a part of it is not a folder",
};

/** A failure that a user can act on: `message` says what happened, and `hint` what to do next. */
export class RigError extends Error {
  override readonly name = "RigError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint: string,
    readonly fields: Record<string, unknown> = {},
  ) {
    super(message);
  }

  /** Anything else that was thrown is a fault of ours, unless the system refused a path or had no room. */
  static from(thrown: unknown): RigError {
    if (thrown instanceof RigError) return thrown;
    if (thrown instanceof QueryFailure) return thrown.reported;
    if (thrown instanceof Error && "syscall" in thrown && thrown.syscall === "uv_cwd") {
      return new RigError("file_not_found", "The current folder no longer exists.", "Change to another with `cd`.");
    }
    const path = thrown instanceof Error && "path" in thrown ? String(thrown.path).slice(0, 300) : undefined;
    if (isDiskFull(thrown)) return diskFull(path);
    const why = PATH_FAULTS[systemCode(thrown) ?? ""];
    if (why && path !== undefined)
      return new RigError("file_not_found", `${path} cannot be used: ${why}.`, "Check the path.");
    return new RigError("internal", messageOf(thrown), "See `rig daemon logs`, and report this if it happens again.");
  }

  /** The inverse of `JSON.stringify(error)`. */
  static parse(json: string): RigError {
    const { error, message, hint, ...fields }: ErrorJson = JSON.parse(json);
    return new RigError(error, message, hint, fields);
  }

  toJSON(): ErrorJson {
    return { error: this.code, message: this.message, hint: this.hint, ...this.fields };
  }
}

/** A query that failed. It is no `RigError`, which would be taken for a refusal of the work that asked it. */
export class QueryFailure extends Error {
  constructor(
    readonly reported: RigError,
    cause: unknown,
  ) {
    super(reported.message, { cause });
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The `code` of a system or database error, such as `ENOENT` or `23505`. */
export function systemCode(thrown: unknown): string | undefined {
  return thrown instanceof Error && "code" in thrown ? String(thrown.code) : undefined;
}

/** For a `catch`: a file that does not exist gives nothing. */
export function ifMissing(thrown: unknown): undefined {
  if (systemCode(thrown) !== "ENOENT") throw thrown;
  return undefined;
}

export function isDiskFull(thrown: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG", "disk_full"].includes(systemCode(thrown) ?? "");
}

/** A failed write does not say which file it was for. */
export function diskFull(path: string | undefined): RigError {
  if (path === undefined)
    return new RigError("disk_full", "A disk is full.", "Find it with `df`, and free some space there.");
  return new RigError("disk_full", `The disk of ${path} is full.`, "Free some space there.");
}

/** Whether the database as a whole is at fault. Another disk that is full has the same code, but stops only one call. */
export function isDatabaseOutage({ code, fields }: RigError): boolean {
  return code === "database_unavailable" || (code === "disk_full" && fields.disk === "database");
}

/** Narrows `value` to one of `choices`, or refuses it and lists them. */
export function oneOf<T extends string>(what: string, value: string, choices: readonly T[]): T {
  const found = choices.find((choice) => choice === value);
  if (found !== undefined) return found;
  throw new RigError("invalid_argument", `"${value}" is not a ${what}.`, `Use one of: ${choices.join(", ")}.`, {
    choices,
  });
}

/** Returns a refusal instead of throwing it, so that one bad input does not fail the others in its batch. */
export function attempt<T>(work: () => T): T | RigError {
  try {
    return work();
  } catch (error) {
    return refusalOnly(error);
  }
}

export function refusalOnly(thrown: unknown): RigError {
  if (thrown instanceof RigError) return thrown;
  throw thrown;
}
