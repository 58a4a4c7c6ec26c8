import { resolve } from "node:path";
import { visible } from "../../base/visible.js";
import { directory, type Field } from "../fields.js";
import type { Change } from "../gen/rigmesh/v1/commits.js";
import { CommitRpc } from "../services.js";
import { WITH_FILES } from "./attachments.js";
import type { CallOptions, NodeClient } from "./node-client.js";

export const branch: Field<string | boolean, string> = {
  type: "string",
  help: "send the commits of this branch with it (default: HEAD of this folder)",
  cli: "--branch [ref]",
  tool: "HEAD or a branch, to send its commits",
  parse: (given) =>
    given === true ? "HEAD" : given === false ? "" : typeof given === "string" && given ? given : undefined,
  expected: "a branch's name, or true for HEAD",
};

export const checkout = {
  ...directory,
  help: "the folder that `branch` is in, and that `attach` starts from (default: the process's)",
};

/** Has this host keep the commit as it is now. `options` are those of the call that it is for. */
export function takeChange(client: NodeClient, revision: string, options: CallOptions, folder = "."): Promise<Change> {
  const { host: forHost, source, signal, start, unattended } = options;
  const request = { revision, directory: resolve(folder), forHost, unattended };
  return client.call(CommitRpc.take, request, { source, signal, ...(start === false && { start }), ...WITH_FILES });
}

export function notSentNotes(change: Pick<Change, "notSent"> | null | undefined): string[] {
  if (!change?.notSent.length) return [];
  return [`Only the pointers of these travel, not what they point to: ${visible(change.notSent.join(", "))}.`];
}
