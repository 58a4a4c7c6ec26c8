import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { attempt, RigError, refusalOnly } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import type { Clock } from "../../base/clock.js";
import { outage } from "../../platform/store/database.js";
import { Bodies, TOO_LARGE, TOO_MANY, TOO_SLOW } from "./bodies.js";
import { parsePayload } from "./payload.js";
import { verify } from "./signature.js";
import type { Triggers } from "./triggers.js";

export interface HookAnswer {
  status: number;
  body: unknown;
  headers?: OutgoingHttpHeaders;
}

export const HOOK_STATUSES = ["202", "400", "401", "404", "405", "408", "413", "422", "429", "503"];

const UNKNOWN = new RigError(
  "rig_not_found",
  "No rig that is up has this trigger.",
  "Post to /hooks/RIG/ID, with the rig's name and the trigger's id.",
);
const NOT_POST = new RigError("invalid_argument", "A webhook is a POST.", "Send it as one.");
/** The cause may name files and seats, so it is for the operator alone. */
const NOT_STARTED = new RigError("invalid_input", "The trigger could not start its work.", "See `rig inbox` there.");
const NOT_NOW = new RigError("node_unreachable", "The trigger cannot take anything now.", "Try again later.");
const BUSY: HookAnswer = { status: 429, body: TOO_MANY, headers: { "retry-after": "1" } };

/** `POST /hooks/RIG/ID`. Until a signature has been checked, no request is parsed and nothing of it is stored. */
export class HookEndpoint {
  /** Called with each answer's status. */
  onAnswer: (status: number) => void = () => {};
  readonly #bodies = new Bodies();
  /** Deliveries that are signed, and wait for their commit. */
  readonly #taken = { count: 0, bytes: 0 };

  constructor(
    private readonly triggers: Triggers,
    private readonly clock: Clock,
  ) {}

  /** `name` is the path after `/hooks/`. */
  async answer(name: string, request: IncomingMessage): Promise<HookAnswer> {
    const answer = await this.#answer(name.replace(/\/$/, ""), request);
    this.onAnswer(answer.status);
    return answer;
  }

  async #answer(name: string, request: IncomingMessage): Promise<HookAnswer> {
    const body = await this.#bodies.read(request);
    if (body === TOO_LARGE) return { status: 413, body };
    if (body === TOO_SLOW) return { status: 408, body, headers: { connection: "close" } };
    if (body instanceof RigError) return BUSY;
    if (request.method !== "POST") return { status: 405, body: NOT_POST, headers: { allow: "POST" } };
    const taken = this.#taken;
    if (taken.count >= LIMITS.hooksAtOnce || taken.bytes + body.length > LIMITS.hookBytesAtOnce) return BUSY;
    taken.count++;
    taken.bytes += body.length;
    try {
      return await this.#deliver(name, request, body);
    } finally {
      taken.count--;
      taken.bytes -= body.length;
    }
  }

  async #deliver(name: string, { headers }: IncomingMessage, body: Buffer): Promise<HookAnswer> {
    const trigger = await this.triggers.find(name);
    if (!trigger) return { status: 404, body: UNKNOWN };
    if (trigger instanceof RigError) return { status: 503, body: NOT_NOW };
    const key = verify(trigger.secret, headers, body, this.clock.now());
    if (key instanceof RigError) return { status: 401, body: key };
    const event = attempt(() => parsePayload(body));
    if (event instanceof RigError) return { status: 400, body: event };
    const receipt = await this.triggers.deliver(trigger, key, event).catch(refusalOnly);
    if (!(receipt instanceof RigError)) return { status: 202, body: receipt };
    return outage(receipt) ? { status: 503, body: NOT_NOW } : { status: 422, body: NOT_STARTED };
  }
}
