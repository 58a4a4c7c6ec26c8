import { eq } from "drizzle-orm";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import { nameSome } from "../../base/name-some.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Layout, RosterSeat } from "../layouts/layout.js";
import { notify } from "../messages/notices.js";
import { partOf, teamOf } from "../seats/part.js";
import { readPart, recordOf } from "../seats/source.js";
import type { RigPlan } from "../seats/spec/plan.js";
import { rigs } from "../seats/tables.js";
import type { Dependencies } from "./dependencies.js";
import { RigFolder } from "./rig-folder.js";

const SEATS_NAMED = 30;

/** What must change in the same commit as a rig's seats or their places. */
export function followLayouts(parts: Dependencies): void {
  const { layouts, registry } = parts.seats;
  layouts.onChange.push(async (tx, before, after) => {
    if (!(await layouts.read(tx, after.name))) return;
    const plain = registry.rig(after.name)?.plan;
    const team = before?.seats ?? (plain && !plain.part ? teamOf(plain, undefined, layouts.self) : undefined);
    await stageSeats(tx, parts, before, after);
    if (team) await tellSeats(tx, parts, team, after.seats, true);
  });
  registry.onSave.push(async (tx, rig, record) => {
    const before = registry.rig(rig)?.plan;
    if (!before || !record || record.plan.part) return;
    const [was, is] = [before, record.plan].map((plan) => teamOf(plan, undefined, layouts.self));
    await tellSeats(tx, parts, was ?? [], is ?? [], false);
  });
}

/**
 * A seat that the layout puts here is in the registry from that commit on, stopped, so that work for it waits. One that
 * has moved away leaves at once. One that the file has dropped stays until it has been stopped.
 */
async function stageSeats(
  tx: Transaction,
  parts: Dependencies,
  before: Layout | undefined,
  after: Layout,
): Promise<void> {
  const { registry, layouts } = parts.seats;
  const { self } = layouts;
  const { name } = after;
  const [row] = await tx.db.select().from(rigs).where(eq(rigs.name, name));
  if (!row && after.origin !== self && !after.workingHosts.includes(self)) return;

  const { part } = new RigFolder(parts.home, name);
  const hasMoved = (each: string): boolean =>
    before !== undefined && after.moveOf(each) !== undefined && before.epochOf(each) !== after.epochOf(each);
  const given = [name, ...after.seats.map((seat) => seat.name)].some(hasMoved) ? readPart(part) : undefined;
  const empty: RigPlan = {
    name,
    file: after.stored.roster.file,
    pods: [],
    edges: [],
    seats: [],
    mcpServers: {},
    managedBlocks: {},
  };
  const plan = row?.plan ?? { ...(given?.plan ?? empty), seats: [], jobs: undefined };
  const staying = plan.seats.filter((seat) => !hasMoved(seat.name) || after.hostOf(seat.name) === self);
  const present = new Set(staying.map((seat) => seat.name));
  const own = partOf(given?.plan ?? empty, after, self);
  const added = own.seats.filter((seat) => !present.has(seat.name));
  if (row?.plan.part && added.length === 0 && staying.length === plan.seats.length && !hasMoved(name)) return;

  const record = recordOf(
    { ...plan, part, seats: [...staying, ...added], jobs: hasMoved(name) ? own.jobs : plan.jobs },
    row?.cwd ?? given?.cwd ?? null,
  );
  await registry.stage(tx, name, { ...record, up: given ? after.up : (row?.up ?? false) });
}

/** Only those that were briefed on their peers are told, and only if they run: a launch has a briefing of its own. */
function tellSeats(
  tx: Transaction,
  { seats: { registry }, messageStore }: Dependencies,
  before: RosterSeat[],
  after: RosterSeat[],
  withHosts: boolean,
): Promise<void> {
  const namesOf = (seats: RosterSeat[]): Set<string> => new Set(seats.map(({ name }) => name));
  const [was, is] = [namesOf(before), namesOf(after)];
  const list = (heading: string, entries: string[]): string[] =>
    entries.length === 0 ? [] : [`${heading}: ${nameSome(entries, SEATS_NAMED)}.`];
  const describe = ({ name, host, runtime, role }: RosterSeat): string =>
    `${name} (${[withHosts ? `on ${host}` : [], runtime, role ?? []].flat().join("; ")})`;
  const news = [
    ...list("Joined", after.filter(({ name }) => !was.has(name)).map(describe)),
    ...list(
      "Left",
      [...was].filter((name) => !is.has(name)),
    ),
  ];
  const body = ["Your team has changed.", ...news, "This needs no answer."].join("\n");
  const listeners = (news.length > 0 ? [...was] : []).filter((name) => {
    const seat = registry.seat(name);
    return (
      is.has(name) && seat?.status === "running" && (seat.plan.runtime in AGENT_CLIS || seat.plan.runtime === "stub")
    );
  });
  return notify(
    tx,
    messageStore,
    listeners.map((to) => ({ to, body })),
  );
}
