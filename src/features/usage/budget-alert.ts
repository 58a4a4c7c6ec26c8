import { formatCount, formatUsd } from "../../api/client/usage.js";
import { RigError } from "../../api/errors.js";
import { type AlertDraft, choice } from "../alerts/definition.js";
import type { Breach } from "./breach.js";

function amountOf({ kind }: Breach, amount: number): string {
  return kind === "tokens_per_day" ? `${formatCount(amount)} tokens` : formatUsd(amount);
}

function periodOf({ kind, about }: Breach): string {
  return kind === "usd_per_item" ? `for ${about}` : "for today";
}

/** A clause, for a message that waits and for an item's progress. */
export function holdReason(breach: Breach): string {
  const { subject, kind, about, allowed } = breach;
  if (kind === "price") return `${subject} has a budget in dollars, and the cost of the model "${about}" is not known`;
  return `${subject} has reached its budget of ${amountOf(breach, allowed)} ${periodOf(breach)}`;
}

export function occurrenceOf({ id, allowed }: Breach): string {
  return `${id} ${allowed}`;
}

function adviceOf(breach: Breach): string {
  if (breach.kind === "price") return "Give it a model that has a list price, or use tokens_per_day instead.";
  const otherwise = breach.kind === "usd_per_item" ? "the item is reassigned or canceled" : "midnight";
  return `It has spent ${amountOf(breach, breach.spent)}, and waits until the budget is raised, or until ${otherwise}. \`raise\` takes a new limit as its text.`;
}

export function budgetAlert(breach: Breach): AlertDraft {
  const { subject, kind, amount } = breach;
  const raise = kind === "price" ? "Go on today, uncounted" : `Allow ${amountOf(breach, amount)} more`;
  const [summary, detail] = [`${holdReason(breach)}.`, adviceOf(breach)];
  return {
    subject,
    occurrence: occurrenceOf(breach),
    summary,
    detail,
    body: `${summary}\n${detail}`,
    choices: [choice("raise", raise), choice("wait", "Wait until tomorrow")],
  };
}

/** The limit that the answer `raise` sets: the one in `text`, or else as much again as the budget. */
export function raisedLimit(breach: Breach, text = ""): number {
  const { kind, spent, amount } = breach;
  if (kind === "price") return Number.MAX_SAFE_INTEGER;
  if (text.trim() === "") return spent + amount;
  const inTokens = kind === "tokens_per_day";
  const limit = Number((inTokens ? /^(\d{1,15})$/ : /^\$?(\d{0,7}\.?\d{1,9})$/).exec(text.trim())?.[1]);
  if (limit > spent) return limit;
  throw new RigError(
    "invalid_argument",
    `The new limit must be a plain number above the ${amountOf(breach, spent)} spent so far.`,
    `Give one such as --text ${Math.ceil(spent + amount)}, or leave --text out to allow ${amountOf(breach, amount)} more.`,
  );
}
