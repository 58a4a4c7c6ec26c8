import { AGENT_CLIS } from "../../../api/agent-clis.js";
import { milliseconds } from "../../../api/client/duration.js";
import { LIMITS } from "../../../api/limits.js";
import { choice, type DataOf, record, type Typed, text } from "../../../platform/files/schema.js";
import type { SeatPlan } from "./plan.js";

const OFF = "off";
const NAME = "[A-Za-z0-9_][A-Za-z0-9._-]*";

function duration(what: string, usual: string): Typed<string> {
  const description = `${what}: a whole number and one of s, m, h, d or w, such as ${usual}; or \`off\`.`;
  return text(description, { pattern: `^(${OFF}|[1-9][0-9]{0,5}[smhdw])$`, default: usual });
}

export const SUPERVISE = record("What the node does by itself, such as `{ idle_after: 10m }`.", {
  restart: choice("Whether a seat that crashed is started again.", ["on-failure", "never"]),
  idle_after: duration("How long a seat may be idle with an item", "5m"),
  silent_after: duration("How long a working agent may show no progress", "30m"),
  fallback: text("The seat or pool that takes the work during a limit, as pod-member@rig or pod-member@rig@host.", {
    pattern: `^[A-Za-z0-9_][A-Za-z0-9_-]*(@${NAME}){1,2}$`,
    maxLength: 2 * LIMITS.nameLength,
  }),
});

export const ACCOUNT = text('A label, made of letters, digits and "._-". Seats with the same one share a limit.', {
  pattern: `^${NAME}$`,
  maxLength: LIMITS.nameLength,
});

export type SuperviseSpec = DataOf<typeof SUPERVISE>;

/** How a seat is supervised, with the defaults of its runtime filled in. */
export interface Policy {
  restart: "never" | "on-failure" | "always";
  /** Whether its turns and items are watched, which the rest is about. */
  watched: boolean;
  /** Each is infinite if it is off. */
  idleAfterMs: number;
  silentAfterMs: number;
  fallback: string | undefined;
  /** Its label or else, in brackets, its runtime. Only a label is shared with other hosts. */
  account: string;
}

const policies = new WeakMap<SeatPlan, Policy>();

function durationMs(written: string): number {
  return written === OFF ? Number.POSITIVE_INFINITY : milliseconds(written, "duration");
}

export function policyOf(plan: SeatPlan): Policy {
  const known = policies.get(plan);
  if (known) return known;
  const { runtime, supervise, account } = plan;
  const isAgent = runtime in AGENT_CLIS;
  const policy: Policy = {
    restart: runtime === "worker" ? "always" : (supervise?.restart ?? (isAgent ? "on-failure" : "never")),
    watched: isAgent || (runtime === "stub" && (supervise ?? account) !== undefined),
    idleAfterMs: durationMs(supervise?.idle_after ?? "5m"),
    silentAfterMs: durationMs(supervise?.silent_after ?? "30m"),
    fallback: supervise?.fallback,
    account: account ?? `(${runtime})`,
  };
  policies.set(plan, policy);
  return policy;
}
