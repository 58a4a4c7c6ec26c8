// What the declarations of several features share.
import { integer, no, required, text } from "../fields.js";

/** How long a call waits for another host before it answers that the work is queued. */
export const SEND_WAIT_MS = 2000;
/** Agents' programs give up on a tool after a minute. */
export const TOOL_WAIT_SECONDS = 50;

export const FOR_OPERATORS = no("It is the operator's to decide.");
export const FOR_SEATS = no("It is what a seat does with its own work.");
export const NEEDS_FILES = no("It works on the caller's files, which a browser does not have.");
export const FOR_PEOPLE = no("An agent has no use for it, and would pay for its description.");

export const itemId = required(text("the item's id", { tool: "" }));

export const waitMs = integer("how long to wait for the other side; with 0 it returns once the work is stored", {
  cli: no("A command waits for as long as suits a person."),
  tool: no("A tool waits for as long as suits an agent."),
});

export function ownId(what: string): ReturnType<typeof text> {
  return text(`your own id for the ${what}, which makes a repeat harmless`, {
    cli: "--id <id>",
    tool: "Makes a repeat harmless",
  });
}

export function namesakeNotes(seat: string, hosts: string[] = []): string[] {
  return hosts.map((host) => `This went to ${seat} on this host. ${host} has a seat of that name too: ${seat}@${host}`);
}

export const note = text("for the history", { tool: "" });

/** The tools' instructions describe it once for all of them. */
export const attempt = integer("refuse this unless the claim with this attempt number still stands", { tool: "" });
