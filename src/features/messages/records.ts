import { MessageCancel, MessageRecord, MessageReport } from "../../api/gen/rigmesh/v1/messages.js";
import type { RecordKind } from "../hosts/records.js";

export const MESSAGE: RecordKind<MessageRecord> = { name: "message", codec: MessageRecord, work: true };
export const MESSAGE_CANCEL: RecordKind<MessageCancel> = { name: "message.recall", codec: MessageCancel, work: true };
export const MESSAGE_REPORT: RecordKind<MessageReport> = { name: "message.report", codec: MessageReport, work: false };
