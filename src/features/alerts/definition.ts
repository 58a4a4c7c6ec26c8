import type { Caller } from "../../api/caller.js";
import type { Environment } from "../../api/environment.js";
import type { Choice } from "../../api/gen/rigmesh/v1/alerts.js";
import type { Address } from "../../api/names.js";
import type { Severity } from "../../api/severity.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { AlertRow } from "./tables.js";

/** What a feature says when it raises an alert. */
export interface AlertDraft {
  /** The name or id of what it is about. A code has at most one open alert for each subject. */
  subject: string;
  /**
   * Tells one prompt from the next on the same subject. Raising another occurrence replaces the alert with one of a
   * new id, so a late answer is refused. Raising the same one again only rewords it.
   */
  occurrence?: string | undefined;
  /** When the cause began, if that was before this commit. */
  since?: number | undefined;
  /** One line. */
  summary: string;
  detail?: string | undefined;
  choices: Choice[];
  /** Who asks, or whom it is about. By default the node. */
  from?: Address | undefined;
  /** The inbox's `body`, where that is neither the detail nor, lacking one, the summary. */
  body?: string | undefined;
  /** A command that deals with it, where `rig answer` is not the best one. */
  action?: string | undefined;
}

/** An operator's answer to an open alert. `choice` is one of the alert's, and has its text if it needs one. */
export interface Answer {
  alert: AlertRow;
  choice: string;
  text: string | undefined;
  caller: Caller;
  /** The variables of the shell that answered; none if that is on another host. */
  env: Environment;
  /**
   * Call it first in the transaction that carries the answer out, if there is one. It throws `alert_gone` if the alert
   * has cleared meanwhile, and emits `alert.answered`. Otherwise the event follows in a commit of its own.
   */
  record(tx: Transaction): void;
}

/** Where a code's causes are stored, so that its alerts can be made to match them at start and after an outage. */
export interface Causes {
  /** The subjects that should have an alert now. */
  subjects(tx: Transaction): string[] | Promise<string[]>;
  /** The alerts of those of `subjects` that still should. */
  describe(tx: Transaction, subjects: string[]): AlertDraft[] | Promise<AlertDraft[]>;
}

export interface AlertDefinition {
  code: string;
  severity: Severity;
  /** The inbox's `kind`: message, item, seat, step or host. */
  kind: string;
  /** Carries the choice out. It does not clear the alert unless nothing else would: the change that it makes does. */
  answer(answer: Answer): Promise<void>;
  /** Without it, the alert's own row is the only record of its cause. */
  causes?: Causes;
}

/** Raises and clears the alerts of one code. Neither reads the database, so both are safe on any write path. */
export interface AlertSource {
  raise(tx: Transaction, draft: AlertDraft): void;
  /** Does nothing if the subject has no alert. */
  clear(tx: Transaction, subject: string): void;
  /** Clears the alerts of all other subjects. */
  keepOnly(tx: Transaction, keep: (subject: string) => boolean): void;
  /** The occurrence of the subject's open alert: as committed or, given `tx`, as staged in it. */
  occurrence(subject: string, tx?: Transaction): string | undefined;
  /** Makes this code's alerts match its `causes`, for a cause that no commit brings about, such as a deadline. */
  reconcile(): Promise<void>;
  /** The same in the background, retried through an outage. */
  reconcileSoon(): void;
}

export function choice(id: string, label: string, needsText = false): Choice {
  return { id, label, needsText };
}

/** `rig inbox dismiss` answers with this choice. */
export const DISMISS = choice("dismiss", "Dismiss");
