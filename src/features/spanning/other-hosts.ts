import { RigError } from "../../api/errors.js";
import type { RigChange } from "../../api/gen/rigmesh/v1/seats.js";
import type { CheckRequest, PartRequest, PartResult } from "../../api/gen/rigmesh/v1/spanning.js";
import { PartRpc } from "../../api/services.js";
import { introduce } from "../hosts/introductions.js";
import type { Mesh } from "../hosts/mesh.js";

/** For a link that is being made, as just after a start. */
const REACH_MS = 3000;
const CHECK_TIMEOUT_MS = 10 * 60_000;
/** As long as `rig up` itself waits. */
const APPLY_TIMEOUT_MS = 3_600_000;

export const AWAY = "away";

export function onHost(host: string, thrown: unknown): RigError {
  const { code, message, hint, fields } = RigError.from(thrown);
  const namesIt = [host, `The host ${host}`].some((start) => message.startsWith(`${start} `));
  return new RigError(code, namesIt ? message : `On ${host}: ${message}`, hint, {
    ...fields,
    host,
  });
}

/** Resolves to what `work` gives, to its refusal, or to `AWAY` if the link is or goes down. */
export async function unlessAway<T>(
  mesh: Mesh,
  host: string,
  work: () => Promise<T>,
): Promise<T | RigError | typeof AWAY> {
  try {
    return host === mesh.self.id || (await mesh.link(host).reach(REACH_MS)) ? await work() : AWAY;
  } catch (thrown) {
    const error = onHost(host, thrown);
    return error.code === "host_unreachable" && mesh.findLink(host)?.state !== "up" && host !== mesh.self.id
      ? AWAY
      : error;
  }
}

/** `strangers` are the hosts that it would be introduced to. */
export async function checkOn(
  mesh: Mesh,
  host: string,
  request: CheckRequest,
  strangers: string[],
): Promise<RigChange> {
  const change = await mesh.ask(host, PartRpc.check, request, AbortSignal.timeout(CHECK_TIMEOUT_MS));
  await introduce(mesh, host, strangers, { checkOnly: true });
  return change;
}

export function applyOn(mesh: Mesh, host: string, request: PartRequest): Promise<PartResult> {
  return mesh.ask(host, PartRpc.apply, request, AbortSignal.timeout(APPLY_TIMEOUT_MS));
}

/** One error for all hosts, so that nobody mends them one run at a time. */
export function throwRefusals(outcomes: unknown[]): void {
  const [first, ...others] = outcomes.filter((outcome) => outcome instanceof RigError);
  if (!first) return;
  const hint = [first.hint, ...others.map(({ message, hint }) => `${message} ${hint}`), "Nothing was changed."].join(
    "\n",
  );
  throw new RigError(first.code, first.message, hint, first.fields);
}
