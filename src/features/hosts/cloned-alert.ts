import type { Alerts } from "../alerts/alerts.js";
import { choice, DISMISS } from "../alerts/definition.js";
import type { Mesh } from "./mesh.js";

const RESET = choice("reset", "One is stopped for good: link the one that runs");

/** Raises `host.cloned` whenever a second node with a peer's key is refused. */
export function defineClonedAlert(alerts: Alerts, { clones, registry, membership }: Mesh): void {
  const cloned = alerts.define({
    code: "host.cloned",
    severity: "critical",
    kind: "host",
    answer: ({ alert, choice, record }) =>
      alerts.store.write((tx) => {
        record(tx);
        const peer = registry.get(alert.subject);
        if (peer && choice === RESET.id) clones.forget(tx, peer);
        cloned.clear(tx, alert.subject);
      }),
  });
  clones.onRefuse.push((tx, peerId) => {
    if (cloned.occurrence(peerId, tx) !== undefined) return;
    const summary = `A second node runs as ${peerId}, and is refused.`;
    const detail = `Both started from copies of one home or backup. Only the one that linked first gets work. Stop the other, or start it with an empty OPENRIG_HOME to make it a host of its own. If the refused one is the one to keep, stop the first and answer "${RESET.id}".`;
    cloned.raise(tx, {
      subject: peerId,
      summary,
      detail,
      body: `${summary}\n${detail}`,
      choices: [RESET, DISMISS],
    });
  });
  clones.onForget.push(cloned.clear);
  membership.onRemove.push(async (tx, peerId) => cloned.clear(tx, peerId));
}
