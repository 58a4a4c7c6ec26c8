import type { Caller } from "../../api/caller.js";
import { RigError, refusalOnly } from "../../api/errors.js";
import { type Answered, AnswerRequest } from "../../api/gen/rigmesh/v1/alerts.js";
import type { Receipt, SendRequest } from "../../api/gen/rigmesh/v1/messages.js";
import type { Address } from "../../api/names.js";
import { HostRpc, InboxRpc } from "../../api/services.js";
import { KeyedMutex } from "../../base/mutex.js";
import type { Alerts } from "../alerts/alerts.js";
import { answerAlert } from "../alerts/answer.js";
import type { SeatAlerts } from "../seats/alerts.js";
import { AT_PASSWORD_PROMPT } from "../seats/directory.js";
import { TYPE_ANSWER } from "../seats/runtimes/prompt.js";
import type { Seats } from "../seats/seats.js";
import { type Draft, loadMessages, messageKey, NOT_STORED, newMessage, receiptOf } from "./message.js";
import type { Messages } from "./messages.js";
import { checkDraft } from "./send.js";
import type { Message } from "./tables.js";

/** A frozen host looks linked for some seconds. Its raw text is queued without asking it. */
const PING_MS = 1000;
const ANSWER_MS = 15_000;
/** Refusals that mean that the seat has no question to type at, or that its host is too old to say. */
const NO_QUESTION = ["alert_gone", "invalid_argument", "protocol_mismatch"];

export type Send = (request: SendRequest, caller: Caller, signal: () => AbortSignal) => Promise<Receipt>;

/** Whether raw text is meant for the dialog on `screen`: a key, a number, a yes or no, or one of its options. */
export function readsAsAnswer(text: string, screen: string): boolean {
  const typed = text.trim().toLowerCase();
  if (typed.startsWith("/")) return false;
  const opening = /^(\d+|y|n|yes|no|ok|okay|allow|always|approve|deny|cancel|esc|escape|enter|up|down|tab)($|[\s,.!)])/;
  return typed.length <= 2 || opening.test(typed) || screen.toLowerCase().includes(`. ${typed}`);
}

/**
 * Wraps `send`, so that an operator's raw text for a seat that is asking is the answer to that one question. It passes
 * the messages that the question holds, and is never queued: later, it would reach another question, or a model.
 */
export function sendOrAnswer(
  alerts: Alerts,
  seats: Seats,
  seatAlerts: SeatAlerts,
  { messageStore, sender }: Messages,
): Send {
  const { store } = alerts;
  const { mesh, self } = messageStore;
  /** By seat, so that later sends do not overtake raw text that may be an answer. */
  const deciding = new KeyedMutex();

  messageStore.onCheck.push(({ kind, seat, body }) => {
    const prompt = kind === "raw" ? seats.monitor.stateOf(seat)?.prompt : undefined;
    const [first] = prompt?.choices ?? [];
    // A prompt or a slash command for an agent waits for its dialog to close.
    if (!prompt || !first || (first.id !== TYPE_ANSWER && !readsAsAnswer(body, prompt.detail))) return;
    throw new RigError(
      "answer_required",
      `${seat} is waiting ${first.secret ? AT_PASSWORD_PROMPT : "for an answer"}, so this text was not typed.`,
      `An operator answers it with \`rig answer ${seat} ${first.id} --text "..."\`; \`rig inbox\` shows what it asks.`,
    );
  });

  async function typeAtQuestion(to: Address, text: string, caller: Caller): Promise<Answered | undefined> {
    const request = AnswerRequest.fromPartial({ id: to.seat, choice: TYPE_ANSWER, text });
    if (to.host === self) await seatAlerts.catchUp(to.seat);
    const reachable =
      to.host === self
        ? seats.monitor.stateOf(to.seat)?.prompt
        : mesh.link(to.host).state === "up" &&
          (await mesh.ask(to.host, HostRpc.ping, {}, AbortSignal.timeout(PING_MS), caller).then(
            () => true,
            () => false,
          ));
    if (!reachable) return undefined;
    const outsider = await seats.registry.requireOperator(caller).catch(refusalOnly);
    if (outsider) return undefined;
    const answering =
      to.host === self
        ? answerAlert(alerts, request, caller)
        : mesh.ask(to.host, InboxRpc.answer, request, AbortSignal.timeout(ANSWER_MS), caller);
    const answered = await answering.catch(refusalOnly);
    if (!(answered instanceof RigError)) return answered;
    if (NO_QUESTION.includes(answered.code)) return undefined;
    throw answered;
  }

  /** The answer's place in the seat's history, which also makes a repeat of its id harmless. Nothing, if it is none. */
  async function answer({ id, target, body }: SendRequest, caller: Caller): Promise<Message | undefined> {
    const draft: Draft = { id, kind: "raw", sender: caller, to: mesh.locate(target, "allowed"), body };
    checkDraft(draft);
    const key = messageKey(id, self);
    const earlier = (await loadMessages(store.db, [key])).get(key);
    if (earlier) return earlier.body === NOT_STORED ? earlier : undefined;
    const answered = await typeAtQuestion(draft.to, body, caller);
    if (!answered) return undefined;
    const kept = { ...draft, body: answered.choice?.secret ? NOT_STORED : body };
    return store.write((tx) =>
      messageStore.insert(tx, { ...newMessage(kept, tx.seq(), tx.now), status: "delivered", stage: "closed" }),
    );
  }

  return (request, caller, signal) => {
    const seat = request.target?.seat ?? "";
    if (!request.raw && !deciding.isLocked(seat)) return sender.send(request, caller, signal);
    // The receipt is wrapped, so that the next send waits for this one's place in line and not for its delivery.
    const placed = deciding.run(seat, async () => {
      // A caller that says what it has seen answers a question by its alert, so this text was not meant for one.
      const answered = request.raw && !caller.seen ? await answer(request, caller) : undefined;
      return { receipt: answered ? receiptOf(answered) : sender.send(request, caller, signal) };
    });
    return placed.then(({ receipt }) => receipt);
  };
}
