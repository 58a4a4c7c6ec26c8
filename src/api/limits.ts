import { RigError } from "./errors.js";

export const MIB = 1024 * 1024;

export const LIMITS = {
  bodyBytes: MIB,
  /** A broadcast's body times the seats that it reaches on one host. */
  broadcastBytes: 64 * MIB,
  attachmentBytes: 1024 * MIB,
  /** Of one message or item. */
  attachments: 100,
  /** Of the patches in one diff, and of the files that it lists. */
  diffBytes: 2 * MIB,
  diffFiles: 3000,
  nameLength: 128,
  fileBytes: MIB,
  fileNesting: 64,
  /** Of arrays and objects in users' JSON: results, state, inputs and outputs. */
  dataNesting: 256,
  /** For one template, schema check or JSONPath. */
  userCodeMs: 5000,
  seatsPerHost: 1000,
  /** All the files that a rig names, if it spans hosts. Its repository is not counted. */
  rigFileBytes: 32 * MIB,
  rigFiles: 10_000,
  /** That other hosts and dashboards have open on its seats, and the columns or rows of one. */
  terminalsPerHost: 64,
  terminalCells: 1000,
  notifiers: 32,
  /** Of a notifier's URL or command. */
  notifierLength: 8192,
  /** Of schedules, and of triggers. */
  jobsPerRig: 2000,
  /** For a webhook's headers to arrive, and again for its body. */
  hookReadMs: 5000,
  /** Of webhooks that are being read, and again of those that are being stored. */
  hooksAtOnce: 1024,
  hookBytesAtOnce: 32 * MIB,
  /** In an invite's code, or in an introduction. */
  addressesPerHost: 16,
  inviteMs: 15 * 60_000,
  openInvites: 1000,
  /** Links and byte streams that this host relays at one peer's request. */
  relayedPerPeer: 128,
  recordsPerPeer: 1_000_000,
  summaryBytes: 4096,
  noteBytes: 16_384,
  /** What an item is blocked on, or closed in favour of. */
  referenceBytes: 400,
  tagsPerItem: 64,
  /** The items that one comes after. */
  awaitedPerItem: 1000,
  /** What a step may print or fetch. As JSON, with its escapes, that may take the second figure. */
  outputBytes: 16 * MIB,
  outputJsonBytes: 33 * MIB,
  /** Steps that run a program or make a request, over all runs. */
  stepsAtOnce: 64,
  /** One version in a task's state, and so one step's output. */
  payloadBytes: 16 * MIB,
  /** One gRPC message. Lists are paged well below it. */
  rpcBytes: 64 * MIB,
  /** A page or batch takes no further row once it holds this much. */
  pageBytes: 2 * MIB,
} as const;

/** A call of an MCP tool, unless it says otherwise. The time is that of one attempt. */
export const MCP_CALL = { timeoutMs: 30_000, attempts: 3 } as const;

export function formatBytes(bytes: number): string {
  return bytes >= MIB && bytes % MIB === 0 ? `${bytes / MIB} MiB` : `${bytes.toLocaleString("en-US")} bytes`;
}

export function tooLarge(what: string, limitBytes: number): RigError {
  return new RigError(
    "limit_exceeded",
    `The ${what} is over the limit of ${formatBytes(limitBytes)}.`,
    "Put the content in a file and pass on its path instead.",
    { limit: limitBytes },
  );
}

export function checkSize(what: string, text: string | undefined, limitBytes: number = LIMITS.bodyBytes): void {
  if (text !== undefined && Buffer.byteLength(text) > limitBytes) throw tooLarge(what, limitBytes);
}
