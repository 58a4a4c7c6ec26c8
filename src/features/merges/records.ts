import { BranchTip, Merge } from "../../api/gen/rigmesh/v1/merges.js";
import type { RecordKind } from "../hosts/records.js";

/** To the queue's host. */
export const SUBMISSION: RecordKind<Merge> = { name: "merge.submit", codec: Merge, work: true };
/** From it, to the hosts that keep a copy of the entry. */
export const REPORT: RecordKind<Merge> = { name: "merge.report", codec: Merge, work: false };
/** From it, to the rig's other hosts. */
export const NEW_TIP: RecordKind<BranchTip> = { name: "merge.tip", codec: BranchTip, work: false };
