import { Handover, MoveResult, MoveStart } from "../../api/gen/rigmesh/v1/moves.js";
import type { RecordKind } from "../hosts/records.js";

/** The seats' items follow it, and need the seats to be known. */
export const HANDOVER: RecordKind<Handover> = { name: "move.handover", codec: Handover, work: true, barrier: true };
export const MOVE_START: RecordKind<MoveStart> = { name: "move.start", codec: MoveStart, work: true };
export const MOVE_RESULT: RecordKind<MoveResult> = { name: "move.result", codec: MoveResult, work: false };
