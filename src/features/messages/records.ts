import { MessageCancel, MessageForward, MessageRecord, MessageReport } from "../../api/gen/rigmesh/v1/messages.js";
import type { RecordKind } from "../hosts/records.js";

export const MESSAGE: RecordKind<MessageRecord> = { name: "message", codec: MessageRecord, work: true };
/** A kind of its own, so that a host which knows no attachments refuses it rather than dropping them. */
export const MESSAGE_WITH_FILES: RecordKind<MessageRecord> = { ...MESSAGE, name: "message.files" };
export const MESSAGE_FORWARD: RecordKind<MessageForward> = {
  name: "message.forward",
  codec: MessageForward,
  work: true,
};
export const MESSAGE_CANCEL: RecordKind<MessageCancel> = { name: "message.recall", codec: MessageCancel, work: true };
export const MESSAGE_REPORT: RecordKind<MessageReport> = { name: "message.report", codec: MessageReport, work: false };
