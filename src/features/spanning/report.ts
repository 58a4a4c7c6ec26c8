import { RigError } from "../../api/errors.js";
import type { RigChange, SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import type { PartResult } from "../../api/gen/rigmesh/v1/spanning.js";
import type { Layout } from "../layouts/layout.js";
import { AWAY } from "./other-hosts.js";

/** By host. */
export type Outcomes = Map<string, Pick<PartResult, "seats" | "warnings"> | RigError | typeof AWAY>;

const RUNS = ["fresh", "resumed", "running"];

/** `awayNote` ends the sentence about a host that is away. */
export function warningsOf(outcomes: Outcomes, self: string, awayNote: string): string[] {
  return [...outcomes].flatMap(([host, outcome]) => {
    if (outcome === AWAY) return `${host} is away. ${awayNote}`;
    if (outcome instanceof RigError) return `${outcome.message} ${outcome.hint}`;
    return outcome.warnings.map((warning) => (host === self ? warning : `On ${host}: ${warning}`));
  });
}

/** What `rig up` did or would do, in the file's order, and then the seats that go. */
export function reportUp(
  layout: Layout,
  before: Layout | undefined,
  outcomes: Outcomes,
  warnings: string[],
): RigChange {
  const changes = new Map<string, SeatChange>();
  for (const [host, outcome] of outcomes) {
    if (outcome !== AWAY && !(outcome instanceof RigError))
      for (const seat of outcome.seats) changes.set(`${seat.sessionName} ${host}`, { ...seat, host });
  }
  const leaving = before?.seats.filter(({ name, host }) => layout.hostOf(name) !== host) ?? [];
  const staying = layout.seats.filter(({ host }) => outcomes.has(host));
  const listed = [...staying, ...leaving].map(({ name, host, runtime }): SeatChange => {
    const outcome = outcomes.get(host);
    const known = changes.get(`${name} ${host}`);
    changes.delete(`${name} ${host}`);
    const stays = layout.hostOf(name) === host;
    const moved = stays && layout.moveOf(name) ? ["it was moved there"] : [];
    if (known) return { ...known, detail: [...moved, known.detail ?? []].flat().join("; ") || undefined };
    const seat = { sessionName: name, runtime, host };
    if (outcome === AWAY)
      return { ...seat, outcome: "waiting", detail: `it ${stays ? "starts" : "is removed"} when ${host} is back` };
    if (outcome instanceof RigError) return { ...seat, outcome: "failed", detail: outcome.message };
    return stays
      ? { ...seat, outcome: "failed", detail: "another command came first" }
      : { ...seat, outcome: "removed" };
  });
  const running = listed.slice(0, staying.length).map(({ outcome }) => RUNS.includes(outcome));
  const status = running.includes(false) ? (running.includes(true) ? "partial" : "stopped") : "running";
  const seats = [...listed, ...changes.values()];
  return {
    name: layout.name,
    file: layout.stored.roster.file,
    home: layout.home,
    status,
    seats,
    warnings: [...new Set(warnings)],
  };
}
