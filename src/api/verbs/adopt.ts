import { visible } from "../../base/visible.js";
import { unlessRemote } from "../client/node-client.js";
import { withoutVariables } from "../environment.js";
import { RigError } from "../errors.js";
import { host, no, seat, text } from "../fields.js";
import { AdoptionRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS } from "./common.js";

/** A worktree's setup may run first. */
const TIMEOUT_MS = 3_600_000;

export const adopt = verb({
  rpc: AdoptionRpc.adopt,
  access: "manage",
  effect: "runs",
  timeoutMs: TIMEOUT_MS,
  summary: "Restart a seat in a conversation that was begun outside rigmesh",
  input: {
    seat,
    session: text("its id, or `last`; without it, the recent ones of the seat's folder are listed", {
      cli: "--session <id>",
    }),
    host,
  },
  args: ["seat"],
  run: async (input, { call, client, options: { target } }) => {
    const { env } = unlessRemote(target?.host ?? target?.suffix, withoutVariables(client.env, []));
    const adoption = await call({ ...input, env });
    if (adoption.change?.outcome !== "failed") return adoption;
    const { sessionName, detail } = adoption.change;
    const hint = `\`rig restart ${sessionName}\` goes back to the conversation that it had.`;
    throw new RigError("seat_not_running", `${sessionName} did not start: ${detail}`, hint);
  },
  tool: FOR_OPERATORS,
  page: no("It follows leaving the agent in a terminal."),
  command: {
    examples: ["rig adopt dev-impl@shop", "rig adopt dev-impl@shop --session last"],
    notes: ({ change, conversations }, { seat }) =>
      change || conversations.length === 0 ? [] : [`Take one with \`rig adopt ${seat} --session ID\`.`],
    text: ({ folder, conversations, change }, { table, age }) =>
      change
        ? visible(`${change.sessionName} is in ${conversations[0]?.id}${change.detail ? `: ${change.detail}` : "."}`)
        : table(
            conversations,
            [
              ["SESSION", (row) => row.id],
              ["AGE", (row) => age(row.modifiedAt)],
              ["SEAT", (row) => row.seat],
              ["FIRST PROMPT", (row) => row.firstPrompt],
            ],
            `Its agent has no conversation in ${visible(folder)}.`,
          ),
  },
});
