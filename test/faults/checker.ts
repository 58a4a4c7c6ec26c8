import { groupBy, mapValues } from "../../src/base/collections.js";
import { parseEnvelope, SEATS } from "./observe.js";
import { checkTeam } from "./team-checker.js";

const at = ({ seat, host }) => `${seat}@${host}`;
const NOTICE = /^(Queue handoff: |Queue item |Your message )/;
/** The states that each verb of the traffic may leave, written apart from the product's own table. */
const LEAVES = {
  claim: ["pending"],
  unclaim: ["in-progress"],
  done: ["pending", "in-progress"],
  update: ["pending", "in-progress"],
  handoff: ["pending", "in-progress"],
  receive: ["pending"],
  return: ["handed-off"],
  answered: ["handed-off"],
  unanswered: ["handed-off"],
};

/**
 * Checks a run that has come to rest. `history` is what callers did and were told, `tables[host]` are that host's
 * rows, `files[host]` its intact attachments, and `panes[triple]` is what a seat was given. `team` is the same for the rig
 * across the hosts. Returns the violations, each starting with its guarantee. Its time is linear in the run.
 */
export function check({ history, tables, files, panes, team }) {
  const violations = [];
  for (const [on, { messages, items }] of Object.entries(tables))
    for (const row of [...messages, ...items]) row.on = on;
  const partOf = (entries, isTeam) => ({
    history: entries,
    tables: mapValues(tables, (all) => ({
      ...all,
      items: all.items.filter(({ destination }) => destination.endsWith("@team") === isTeam),
    })),
    files: mapValues(files, (found) => new Set(found)),
    panes,
    team,
    byToken: new Map(entries.map((entry) => [entry.token, entry])),
    must: (holds, guarantee, text) => holds || violations.push(`${guarantee}: ${text}`),
  });
  if (team) checkTeam(partOf(team.history, true));
  const run = partOf(history, false);
  const { sightings, nudges } = readPanes(run);
  checkMessages(run, sightings);
  checkItems(run, nudges);
  for (const { token, outcome, error } of history.concat(team?.history ?? []))
    run.must(outcome !== "refused" || !error.startsWith("internal"), "kept", `${token} broke the node (${error})`);
  return violations;
}

function readPanes({ panes, files, byToken, must }) {
  const sightings = new Map();
  const nudges = new Map();
  for (const [pane, texts] of Object.entries(panes)) {
    const latest = new Map();
    const nudged = { count: 0, named: [] };
    nudges.set(pane, nudged);
    for (const text of texts) {
      const { from, body = "", paths = [] } = parseEnvelope(text) ?? {};
      const attached = paths.map((path) => path.split("/").slice(-2).join("/"));
      for (const file of attached)
        must(files[pane.split("@").at(-1)].has(file), "kept", `${pane} was told of ${file}, which is not there`);
      const [, item] = /^Queue handoff: (\S+)/.exec(body) ?? [];
      if (item) {
        const [, also, more = 0] = /\nAlso: (.+?)(?: and (\d+) more)?$/.exec(body) ?? [];
        const named = [item, ...(also?.split(", ") ?? [])];
        nudged.named.push(...named);
        nudged.count += named.length + Number(more);
        must(from === at(byToken.get(item) ?? {}), "signed", `the nudge for ${item} is from ${from}`);
      }
      if (NOTICE.test(body)) continue;
      const entry = byToken.get(body);
      must(entry, "once", `${pane} got something that nobody sent whole: ${JSON.stringify(text)}`);
      if (!entry) continue;
      must(String(attached) === (entry.file ?? ""), "kept", `${body} reached ${pane} with the files [${attached}]`);
      sightings.set(body, [...(sightings.get(body) ?? []), pane]);
      must(from === at(entry), "signed", `${body} is from ${at(entry)}, but ${pane} was told ${from}`);
      must(entry.order >= (latest.get(at(entry)) ?? 0), "ordered", `${body} reached ${pane} after a later one`);
      latest.set(at(entry), entry.order);
    }
  }
  return { sightings, nudges };
}

function checkMessages({ history, tables, must }, sightings) {
  const rows = groupBy(
    Object.values(tables).flatMap(({ messages }) => messages),
    (row) => row.id,
  );
  const recalled = new Set(history.flatMap(({ op, id }) => (op === "cancel message" ? id : [])));
  for (const entry of history.filter(({ op }) => op === "send" || op === "broadcast")) {
    const { token, to, outcome } = entry;
    const stored = rows.get(token) ?? [];
    const status = stored.find(({ on }) => on === entry.host)?.status;
    const seen = sightings.get(token) ?? [];
    const audience = SEATS.filter((seat) => (to.seat ?? seat) === seat).map((seat) => at({ seat, host: to.host }));
    const allowed = [audience.length === 0 ? "failed" : "delivered", ...(recalled.has(token) ? ["canceled"] : [])];
    if (outcome === "ok" || status) must(allowed.includes(status), "kept", `${token} is ${status ?? "not stored"}`);
    const due = status === "delivered" && outcome !== "refused" ? audience : [];
    for (const pane of due) must(seen.includes(pane), "kept", `${token} never reached ${pane}`);
    if (due.length > 0)
      must(
        stored.some((row) => row.on === to.host && row.status === status),
        "kept",
        `${to.host} has not got ${token} as ${status}`,
      );
    const single = new Set(seen).size === seen.length && seen.every((pane) => due.includes(pane));
    must(single, "once", `${token} is ${status}, and reached ${seen.join(" and ")}`);
    must(new Set(stored.map(({ on }) => on)).size === stored.length, "once", `${token} is stored twice on a host`);
    for (const { sender_seat: seat, sender_host: host, on } of stored)
      must(at({ seat, host }) === at(entry), "signed", `${on} has ${token} as from ${at({ seat, host })}`);
  }
}

function checkItems(run, nudges) {
  const { history, tables, byToken, must } = run;
  const rows = Object.values(tables).flatMap(({ items }) =>
    items.map((row) => ({
      steps: JSON.parse(row.history),
      predecessor: JSON.parse(row.chain).at(-1),
      source: at({ seat: row.source_seat, host: row.source_host }),
      owner: at({ seat: row.destination, host: row.host }),
      ...row,
    })),
  );
  const living = rows.filter((row) => row.on === row.host);
  const homes = groupBy(living, (row) => row.id);
  const copies = new Map(rows.flatMap((row) => (row.on === row.host ? [] : [[row.id, row]])));
  const successors = groupBy(living, (row) => row.predecessor);

  for (const item of living) {
    const { id, source } = item;
    const origin = byToken.get(id);
    must(homes.get(id).length === 1, "once", `${id} lives on two hosts`);
    must(origin && origin.outcome !== "refused", "once", `${id} exists, though nobody was told so`);
    must(!origin || source === at(origin), "signed", `${id} names ${source} as its source`);
    if (item.source_host !== item.host)
      must(
        copies.get(id)?.history === item.history && copies.get(id).state === item.state,
        "kept",
        `the copy of ${id} does not follow it`,
      );
    const heirs = successors.get(id)?.length ?? 0;
    // A successor that was canceled before its host took it lives nowhere.
    const withdrawn = heirs === 0 && copies.get(item.successor)?.state === "canceled";
    must(
      heirs === (item.state === "handed-off" && !withdrawn ? 1 : 0),
      "owned",
      `${id} is ${item.state} with ${heirs} successors`,
    );
    checkSteps(run, item);
    checkFiles(run, item, copies.get(id), homes.get(item.predecessor)?.[0]);
  }

  // Each restart has hosts compare their open items. None of them forgets anything here, so that must correct nothing.
  for (const { id, on, state, steps } of rows) {
    const corrected = steps.some(({ verb }) => verb === "lose" || (verb === "reconcile" && state !== "canceled"));
    must(!corrected, "kept", `${on} took ${id} for lost`);
  }

  const claims = new Set();
  for (const { op, token, id, attempt, outcome } of history.filter(({ outcome }) => outcome !== "unknown")) {
    const steps = homes.get(id)?.[0].steps ?? [];
    if (outcome === "refused") {
      // A handoff that the peer refused is in the history, with its return. A cancel may be refused for having worked.
      if (op !== "handoff" && op !== "update")
        must(!steps.some(({ note }) => note === token), "once", `${token} was refused, yet it happened`);
    } else if (op === "create" || op === "handoff") {
      const ended = ["failed", "canceled"].includes(copies.get(token)?.state);
      must(homes.has(token) || ended, "kept", `the item ${token} is nowhere`);
    } else if (op === "update") {
      const state = (homes.get(id)?.[0] ?? copies.get(id))?.state;
      must(state !== "pending" && state !== "in-progress", "kept", `${id} is ${state} after the cancel ${token}`);
    }
    if (outcome !== "ok") continue;
    if (["claim", "unclaim", "done", "handoff"].includes(op))
      must(
        steps.some(({ note }) => note === token),
        "kept",
        `the ${op} ${token} is not in the history of ${id}`,
      );
    if (attempt === undefined) continue;
    must(steps.filter(({ verb }) => verb === "claim").length >= attempt, "kept", `claim ${attempt} on ${id} is lost`);
    must(!claims.has(`${id} ${attempt}`), "owned", `two callers won claim ${attempt} on ${id}`);
    claims.add(`${id} ${attempt}`);
  }

  const created = living.filter(({ id }) => byToken.get(id)?.op === "create").sort((a, b) => a.seq - b.seq);
  for (const [pair, items] of groupBy(created, ({ source, owner }) => `${source} to ${owner}`)) {
    const orders = items.map(({ id }) => byToken.get(id).order);
    must(
      orders.every((order, index) => index === 0 || order > orders[index - 1]),
      "ordered",
      `the items from ${pair} changed places`,
    );
  }

  const owned = groupBy(living, ({ owner }) => owner);
  for (const [pane, { count, named }] of nudges) {
    // One that was canceled before its files came is never announced.
    const items = owned.get(pane)?.filter(({ fetching }) => !fetching).length ?? 0;
    must(count >= items, "kept", `${pane} has ${items} items and was nudged for ${count}`);
    must(count <= items && new Set(named).size === named.length, "once", `${pane} was nudged twice for an item`);
  }
}

function checkFiles({ byToken, files, must }, item, copy, predecessor) {
  const { id, host, state, steps, fetching } = item;
  const listed = (json) => String(JSON.parse(json ?? "[]").map(({ sha256, name }) => `${sha256}/${name}`));
  const given = predecessor ? listed(predecessor.files) : (byToken.get(id)?.file ?? "");
  must(listed(item.files) === given, "kept", `${id} has the files [${listed(item.files)}]`);
  if (fetching) must(state === "canceled", "kept", `${id} is ${state} without its files`);
  else if (given) must(files[host].has(given), "kept", `${host} lacks the file of ${id}`);
  if (given && item.source_host !== host && !fetching)
    must(steps[1]?.verb === "receive", "ordered", `${id} was worked on before its files came`);

  const answer = byToken.get(steps.find(({ verb }) => verb === "done")?.note)?.file;
  for (const row of answer ? [item, copy ?? item] : [])
    must(
      listed(row.answer_files) === answer && files[row.on].has(answer),
      "kept",
      `${row.on} lacks the answer's file of ${id}`,
    );
}

function checkSteps({ byToken, must }, { id, steps, state, owner, source }) {
  must(steps.at(-1).state === state, "kept", `${id} is ${state}, which its history does not say`);
  const notes = new Set();
  for (const [index, { verb, actorSession: actor, note }] of steps.slice(1).entries()) {
    const before = steps[index].state;
    must(LEAVES[verb]?.includes(before), "owned", `${id} had a ${verb} while it was ${before}`);
    if ((verb.endsWith("answered") || verb === "receive") && actor.startsWith("rigmesh@")) continue;
    // The node returns refused work, and cancels the successor of an item that was handed off ahead of its cancel.
    // To another host it passes that cancel on in its operator's name.
    const byNode = actor?.startsWith("rigmesh@") || actor === `human@host@${source.split("@").at(-1)}`;
    if (verb === "return" || (verb === "update" && byNode && byToken.get(note)?.op === "update")) continue;
    must(actor === (verb === "update" ? source : owner), "owned", `${actor} did a ${verb} on ${id} of ${owner}`);
    if (note === undefined) continue;
    must(actor === at(byToken.get(note) ?? {}), "signed", `the ${verb} ${note} is put down to ${actor}`);
    // A refused handoff went nowhere, so a repeat of it is tried anew.
    must(!notes.has(note) || steps[index].verb === "return", "once", `the ${verb} ${note} happened twice`);
    notes.add(note);
  }
}
