import { groupBy } from "../../src/base/collections.js";
import { parseEnvelope } from "./observe.js";
import { MOVER, POOL } from "./team.js";

const isOpen = (state) => state === "pending" || state === "in-progress";
const split = (triple) => [triple.slice(0, triple.lastIndexOf("@")), triple.split("@").at(-1)];

/** The part of `check` that is about the rig across the hosts. Its `history` has only that rig's operations. */
export function checkTeam(run) {
  const byOp = groupBy(run.history, ({ op }) => op);
  const of = (op) => byOp.get(op) ?? [];
  checkItems(run, of("create"));
  checkArrivals(
    run,
    of("post"),
    "the chatroom",
    run.tables[run.team.home].chat_lines.toSorted((a, b) => a.cursor - b.cursor).map(({ id }) => id),
  );
  const got = run.team.moverGot.flatMap((text) => parseEnvelope(text)?.body ?? []);
  checkArrivals(run, of("send"), MOVER, got);
  checkMerges(run, of("merge"));
  const { moverPanes } = run.team;
  run.must(moverPanes.length === 1, "placed", `${MOVER} runs on [${moverPanes}]`);
}

/** Each of `entries` that was acknowledged is in `arrived` once, and after the same caller's earlier ones. */
function checkArrivals({ byToken, must }, entries, place, arrived) {
  const seen = new Set();
  const latest = new Map();
  for (const entry of arrived.flatMap((token) => byToken.get(token) ?? [])) {
    const { token, order, outcome, seat, host } = entry;
    must(!seen.has(token) && outcome !== "refused", "once", `${token} reached ${place} twice, or was refused`);
    must(order >= (latest.get(seat + host) ?? 0), "ordered", `${token} reached ${place} after a later one`);
    seen.add(token);
    latest.set(seat + host, order);
  }
  for (const { token, outcome } of entries)
    must(outcome !== "ok" || seen.has(token), "kept", `${token} never reached ${place}`);
}

function checkMerges({ tables, team, must }, submitted) {
  const entries = new Map(tables[team.home].merges.map((row) => [row.id, row]));
  const [landings, paths] = [groupBy(team.landings, (id) => id), new Set(team.paths)];
  for (const { id, path, outcome } of submitted) {
    const state = JSON.parse(entries.get(id)?.entry ?? "{}").state;
    const times = landings.get(id)?.length ?? 0;
    const ends = path === "contested.txt" ? ["landed", "returned"] : ["landed"];
    must(outcome !== "ok" || ends.includes(state), "kept", `the change ${id} is ${state ?? "nowhere"}`);
    must(times === (state === "landed" ? 1 : 0), "landed", `${id} is ${state}, and is on main ${times} times`);
    must(state !== "landed" || paths.has(path), "landed", `main lacks the file of ${id}`);
  }
}

function checkItems(run, creates) {
  const { history, tables, files, team, must } = run;
  const rows = groupBy(
    Object.values(tables).flatMap(({ items }) => items.filter((row) => row.closure_reason !== "moved")),
    ({ id }) => id,
  );
  const stepsOf = new Map();
  const firstClaims = new Map();
  for (const entry of creates) {
    const { token: id, outcome, to, file } = entry;
    const all = rows.get(id) ?? [];
    const living = all.filter((row) => row.on === row.host);
    const source = all.find(({ on }) => on === entry.host);
    must(living.length <= 1, "owned", `${id} lives on ${living.map(({ on }) => on).join(" and ")}`);
    must(outcome !== "refused" || living.length === 0, "once", `${id} exists, though nobody was told so`);
    const [item] = living;
    // One that was canceled before it left its source lives nowhere.
    must(outcome !== "ok" || item || source?.state === "canceled", "kept", `the item ${id} is nowhere`);
    if (!item) continue;
    const stale = all.find((row) => row.history !== item.history || row.state !== item.state);
    must(source && !stale, "kept", `the copy of ${id} on ${stale?.on ?? entry.host} does not follow it`);
    const steps = JSON.parse(item.history);
    stepsOf.set(id, steps);
    const place = checkSteps(run, item, steps);
    const claimantHost = steps
      .findLast(({ verb }) => verb === "claim")
      ?.actorSession.split("@")
      .at(-1);
    const belongs = to.seat === MOVER ? team.moverPanes[0] : item.claimed_by ? claimantHost : team.home;
    must(
      item.on === (isOpen(item.state) ? belongs : (place ?? item.on)),
      "owned",
      `${id} is ${item.state} on ${item.on}`,
    );
    if (file && isOpen(item.state)) must(files[item.on].has(file), "kept", `${item.on} lacks the file of ${id}`);
    const answer = run.byToken.get(steps.find(({ verb }) => verb === "done")?.note)?.file;
    must(!answer || files[entry.host].has(answer), "kept", `${entry.host} lacks the answer's file of ${id}`);
    if (to.seat === POOL) firstClaims.set(entry, steps.find(({ verb }) => verb === "claim")?.ts);
  }

  // All first claims are made at the home, so one clock has timed them.
  const latest = new Map();
  for (const [{ token, seat, host }, at] of [...firstClaims].sort(([a], [b]) => a.order - b.order)) {
    if (!at) continue;
    must(at >= (latest.get(seat + host) ?? ""), "ordered", `${token} was taken before an older item of its source`);
    latest.set(seat + host, at);
  }

  const won = new Set();
  for (const { op, token, id, attempt, outcome, lacks, seat, host } of history) {
    const steps = stepsOf.get(id);
    if (!steps || outcome === "unknown") continue;
    const happened = steps.some(({ note }) => note === token);
    // A claim that reaches its caller too late is undone.
    if (op === "unclaim" || op === "done" || (op === "claim" && outcome === "ok"))
      must(happened === (outcome === "ok"), outcome === "ok" ? "kept" : "once", `the ${op} ${token} was ${outcome}`);
    if (op === "update" && outcome === "ok")
      must(!isOpen(steps.at(-1).state), "kept", `${id} is open after the cancel ${token}`);
    if (attempt === undefined || outcome !== "ok") continue;
    const claim = steps.filter(({ verb }) => verb === "claim")[attempt - 1];
    must(claim?.actorSession === `${seat}@${host}`, "owned", `claim ${attempt} on ${id} is not that of ${token}`);
    must(!won.has(`${id} ${attempt}`), "owned", `two callers won claim ${attempt} on ${id}`);
    must(!lacks, "kept", `${token} was given ${id} without its file`);
    won.add(`${id} ${attempt}`);
  }
}

/** Replays an item's history, and gives the host that it last went to. Only its owner acts, and only where it is. */
function checkSteps({ must }, { id }, steps) {
  let [place, owner] = [];
  for (const [index, { verb, state, actorSession, note }] of steps.entries()) {
    const [seat, host] = split(actorSession);
    const before = steps[index - 1]?.state;
    must(index === 0 || isOpen(before), "owned", `${id} had a ${verb} while it was ${before}`);
    if (verb === "move") {
      must(host === (place ?? host), "owned", `${host} moved ${id} while it was on ${place}`);
      place = /went to (\S+)\.$/.exec(note)[1];
    } else if (verb === "claim") {
      must(before === "pending", "owned", `${id} had a claim while it was ${before}`);
      owner = seat;
    } else if (verb === "done" || verb === "unclaim") {
      const isOwner = (seat === owner || seat === "rigmesh@host") && host === (place ?? host);
      must(isOwner, "owned", `${actorSession} did a ${verb} on ${id} of ${owner} on ${place}`);
    } else must(verb === "create" || verb === "receive" || state === "canceled", "kept", `${id} needed a ${verb}`);
  }
  return place;
}
