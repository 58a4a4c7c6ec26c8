import { moveChatroom } from "../features/chat/peer-sync.js";
import type { Mesh } from "../features/hosts/mesh.js";
import { moveSchedules } from "../features/schedules/move.js";
import type { Transaction } from "../platform/store/transaction.js";

/**
 * For the commit that gives a rig's home away: call it after the record that makes `host` the home, and before the
 * layout changes here. The pools' items and the budget follow the layout by themselves.
 */
export function moveHome(mesh: Mesh): (tx: Transaction, rig: string, host: string) => Promise<void> {
  return async (tx, rig, host) => {
    await moveChatroom(tx, mesh, rig, host);
    await moveSchedules(tx, mesh, rig, host);
  };
}
