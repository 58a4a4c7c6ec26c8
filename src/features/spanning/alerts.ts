import type { RigError } from "../../api/errors.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { DISMISS } from "../alerts/definition.js";
import type { Dependencies } from "./dependencies.js";

export interface PartAlert {
  /** Raises the alert for this host's part of a rig or, without a failure, clears it. */
  show(rig: string, failure: RigError | undefined): Promise<void>;
}

/** `rig.incomplete`: this host cannot run its part of a rig, or a host that was away has refused its part. */
export function definePartAlert({ alerts, store, seats: { layouts } }: Dependencies): PartAlert {
  const incomplete = alerts.define({
    code: "rig.incomplete",
    severity: "warning",
    kind: "host",
    answer: alerts.dismiss,
  });
  function set(tx: Transaction, rig: string, host: string, failure: RigError | undefined): void {
    const subject = `${rig}@${host}`;
    if (!failure) {
      incomplete.clear(tx, subject);
      return;
    }
    const summary = `${host} does not have its part of ${rig} as you asked.`;
    const detail = `${failure.message} ${failure.hint}`;
    incomplete.raise(tx, { subject, summary, detail, body: `${summary}\n${detail}`, choices: [DISMISS] });
  }

  layouts.onAnswer.push((tx, rig, host, refusal) => {
    if (layouts.row(rig)?.layout.origin === layouts.self) set(tx, rig, host, refusal);
  });
  return {
    async show(rig, failure) {
      if (failure || incomplete.occurrence(`${rig}@${layouts.self}`) !== undefined)
        await store.write((tx) => set(tx, rig, layouts.self, failure));
    },
  };
}
