// Judges a night from its history alone, which `morning.ts` gathers. It gives one `{ rule, detail }` for each violation.

const TOKEN_KINDS = ["input", "cacheRead", "cacheWrite", "output"];
const OPERATOR = "human@host@laptop";
const LEAST_LANDED = 0.75;

const times = (list, value) => list.filter((each) => each === value).length;

/** The alert is about the item, or the item's `progress` sends its reader to the alert. Mail asks for nothing. */
function isInAlert({ alerts }, { id, progress }) {
  return alerts.some((alert) => alert.severity !== "info" && (alert.subject === id || progress?.includes(alert.id)));
}

function* landing(night) {
  const { changes, items, main } = night;
  const brought = main.commits.flatMap(({ brings }) => brings);
  for (const name of changes) {
    const count = Math.max(times(main.subjects, name), times(brought, name));
    if (count > 1) yield `${name} is on main ${count} times`;
    if (count > 0 && !main.files.includes(name)) yield `${name} was merged, and main has lost its file`;
    if (count === 0 && !items.some((item) => item.change === name && isInAlert(night, item)))
      yield `${name} is neither on main nor in an open alert`;
  }
  if (night.pulled !== main.commits.at(-1).commit)
    yield `the laptop pulled ${night.pulled}, which is not the tip of main`;
}

function* watched(night) {
  for (const item of night.items)
    if (!isInAlert(night, item)) yield `${item.id} is open, and in no alert: ${item.progress}`;
}

function* green({ main, reviewer }) {
  for (const [at, { commit, passes, approvedBy }] of main.commits.entries()) {
    if (!passes) yield `${commit} fails the check`;
    if (at > 0 && approvedBy !== reviewer) yield `${commit} was not approved by ${reviewer}`;
  }
}

function* answered({ prompts, answers, events }) {
  for (const { file, ranAt, endedAt } of prompts) {
    const given = answers.filter(({ code, summary }) => code === "seat.asking" && summary.includes(file));
    if (ranAt !== undefined && !given.some(({ choice, at }) => choice === "allow" && at <= ranAt))
      yield `touch ${file} ran before the operator allowed it`;
    if (endedAt !== undefined && !given.some(({ at }) => at <= endedAt))
      yield `the prompt for ${file} ended before the operator answered it`;
  }
  for (const { kind, subject, data } of events) {
    if (kind !== "alert.answered") continue;
    const isOurs = data.by === OPERATOR && answers.some(({ id, choice }) => id === subject && choice === data.choice);
    if (!isOurs) yield `${data.by} answered ${subject} with ${data.choice}, and the operator did not`;
  }
}

function* usage({ usage: { counted, served } }) {
  for (const seat of new Set([...Object.keys(counted), ...Object.keys(served)])) {
    const [ours, theirs] = [counted, served].map((all) => TOKEN_KINDS.map((kind) => all[seat]?.[kind]).join());
    if (ours !== theirs) yield `${seat} is said to have used ${ours}, and the model served it ${theirs}`;
  }
}

function* running({ places, left }) {
  for (const [seat, hosts] of Object.entries(places))
    if (hosts.length !== 1) yield `${seat} ran on ${hosts.length} hosts in the morning`;
  for (const { host, pid, command } of left) yield `${pid} is left on ${host}: ${command}`;
}

const raised = (code) => (event) => event.kind === "alert.raised" && event.data.code === code;
const ofSeat = (kind) => (event, fault) => event.kind === kind && event.subject === fault.seat;
const returned = (words) => (event, fault) =>
  event.kind === "merge.returned" && event.data.title.includes(fault.change) && event.data.reason.includes(words);
const lostLink = ({ kind, subject, data }, { host }) =>
  subject === host && (kind === "host.down" || (kind === "host.up" && data.via));

/** The event by which the product shows that it has met a fault. */
const EFFECTS = {
  // An item gets one reminder, which a turn that a kill cut short may have used up.
  forget: (event, fault) =>
    (fault.wasReminded && raised("item.stuck")(event)) || ofSeat("supervision.reminded")(event, fault),
  neglect: raised("item.stuck"),
  crash: ofSeat("supervision.restarted"),
  hang: (event, { seat }) => raised("seat.stalled")(event) && event.data.subject === seat,
  limit: ({ kind }) => kind === "account.limited",
  "long limit": raised("seat.limited"),
  "model error": (event, fault) => ofSeat("supervision.prompted")(event, fault) && event.data.after === "error",
  "full context": ofSeat("supervision.compacted"),
  prompt: (event, { seat }) => raised("seat.asking")(event) && event.data.subject === seat,
  question: raised("item.question"),
  conflict: returned("conflicts"),
  clash: returned("the check"),
  rejection: returned("did not approve"),
  kill: ({ host }, fault) => host === fault.host && fault.nextPid > 0 && fault.nextPid !== fault.pid,
  cut: lostLink,
  // Peers that were restarted meanwhile have had no link to lose.
  sleep: (event, fault) => lostLink(event, fault) || (event.host === fault.host && event.kind === "host.down"),
  move: (event, fault) => event.host === fault.host && ofSeat("move.confirming")(event, fault),
};

export function tookEffect({ faults, events }) {
  return faults.filter((fault) => events.some((event) => event.at >= fault.at && EFFECTS[fault.kind](event, fault)));
}

/** A night in which nothing happened would break no other rule. */
function* eventful(night) {
  const { kinds, changes, main, failedOutages } = night;
  const felt = tookEffect(night).map(({ kind }) => kind);
  for (const kind of kinds) if (!felt.includes(kind)) yield `no ${kind} took effect`;
  yield* failedOutages;
  const landed = changes.filter((name) => main.subjects.includes(name)).length;
  if (landed < LEAST_LANDED * changes.length) yield `only ${landed} of ${changes.length} changes landed`;
}

const RULES = { landing, watched, green, answered, usage, running, logs: ({ errors }) => errors, eventful };

export function check(night) {
  return Object.entries(RULES).flatMap(([rule, judge]) => [...judge(night)].map((detail) => ({ rule, detail })));
}
