import { watch } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { hasEnded } from "../../../platform/process/processes.js";
import { parseIfWhole, readFrom, sizeOf } from "../journal.js";
import type { PermissionRequest } from "./permission-request.js";
import { ownStatusFile } from "./status-file.js";

/** A call is logged shortly before it is asked about, but may be as large as the file that it writes. */
const LOOK_BACK_BYTES = 2 * 1024 * 1024;
const SHOW_MS = 10_000;
const RESULT_CHECK_MS = 500;

interface Block {
  type: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
}

/** Gives a test of whether the call that `request` is about has had its result. The hook is not told the call's id. */
function resultWatch({ transcript_path: file, tool_name, tool_input }: PermissionRequest): () => boolean {
  const start = Math.max(0, sizeOf(file) - LOOK_BACK_BYTES);
  const askedAt = sizeOf(file) - start;
  const blocksIn = (bytes: Buffer): Block[] =>
    bytes
      .toString()
      .split("\n")
      .flatMap(
        (line) =>
          (line.includes("tool_use") && parseIfWhole<{ message?: { content?: Block[] } }>(line)?.message?.content) ||
          [],
      );
  let seen = sizeOf(file);
  return () => {
    if (seen === sizeOf(file)) return false;
    seen = sizeOf(file);
    const bytes = readFrom(file, start);
    const call = blocksIn(bytes).findLast(
      ({ name, input }) => name === tool_name && isDeepStrictEqual(input, tool_input),
    );
    return call !== undefined && blocksIn(bytes.subarray(askedAt)).some(({ tool_use_id: id }) => id === call.id);
  };
}

/**
 * Resolves once Claude Code shows a dialog, and calls `closed` when that has gone. It does not end the hook after a Yes
 * in the pane, so the hook has to notice.
 */
export function watchDialog(request: PermissionRequest, closed: () => void): Promise<void> {
  const statusFile = ownStatusFile();
  if (!statusFile) return Promise.resolve();
  return new Promise((resolve) => {
    let shown: string | undefined;
    // The dialog was answered before this hook began.
    const neverShown = setTimeout(() => {
      closed();
      resolve();
    }, SHOW_MS);
    const look = (): void => {
      const state = parseIfWhole<{ status?: string; statusUpdatedAt?: number }>(readFrom(statusFile, 0).toString());
      if (!state) return;
      const now = `${state.status} ${state.statusUpdatedAt}`;
      if (state.status === "waiting") shown ??= now;
      if (shown === undefined) return;
      clearTimeout(neverShown);
      resolve();
      if (shown !== now) closed();
    };
    watch(dirname(statusFile), { persistent: false }, look);
    look();
    // One dialog can follow another with no change of status.
    const hasResult = resultWatch(request);
    // A Claude Code that is killed leaves its status as it was.
    const wasKilled = (): boolean => hasEnded(Number(process.env.CLAUDE_PID));
    setInterval(() => (hasResult() || wasKilled()) && closed(), RESULT_CHECK_MS).unref();
  });
}
