import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { queue } from "../../src/api/verbs/index.js";
import { groupBy } from "../../src/base/collections.js";
import { MockModel } from "../agents/mock-model.js";
import { HAS_NAMESPACES } from "../support/network.js";
import { Agents } from "./agents.js";
import { check, tookEffect } from "./checker.js";
import { openDiary, saveEvidence, screensOf } from "./evidence.js";
import { Hosts } from "./hosts.js";
import { morning, openWork, usageOf } from "./morning.js";
import { Operator } from "./operator.js";
import { inflictOutages } from "./outages.js";
import { REVIEWER, RIG } from "./project.js";
import { FEWEST_CHANGES, kindsOf, planNight } from "./schedule.js";
import { STANDSTILL_MS, Watchdog } from "./watchdog.js";

const SEED = Number(process.env.SEED ?? 20270102);
const CHANGES = Number(process.env.CHANGES ?? FEWEST_CHANGES);
const EVIDENCE = join(import.meta.dirname, "..", "..", ".nights", `${SEED}-${CHANGES}`);

const tally = (entries, keyOf) =>
  Object.fromEntries([...groupBy(entries, keyOf)].map(([key, alike]) => [key, alike.length]).sort());

/** Kills an agent while it waits for its model. What it had not yet written down, nobody could count. */
async function crash(hosts, model, seat) {
  const isWritten = async () => {
    const { counted, served } = await usageOf(hosts, model);
    return isDeepStrictEqual(counted[seat], served[seat]);
  };
  await vi.waitUntil(() => isWritten().catch(() => false), { timeout: 3000, interval: 200 }).catch(() => {});
  const { pid } = await vi.waitUntil(() => hosts.panesOf(seat)[0], { timeout: STANDSTILL_MS, interval: 500 });
  process.kill(pid, "SIGKILL");
}

async function liveThrough({ changes, outages }, hosts, agents, operator) {
  const dawn = new AbortController();
  setMaxListeners(0, dawn.signal);
  const give = ({ name, author }) =>
    hosts.ask(hosts.laptop, queue.create, {
      id: name.replace("change", "item"),
      destination: `dev-${author}@${RIG}`,
      body: `Make ${name}.`,
    });
  for (const change of changes.slice(0, -1)) await give(change);
  const attending = operator.attend(dawn.signal);
  const inflicted = { ended: 0, failed: [] };
  const inflicting = inflictOutages(hosts, outages, agents, inflicted, dawn.signal);
  const watchdog = new Watchdog(changes.slice(0, -1), hosts, agents, inflicted);
  /** All that is open is what the operator ignores: one question, and at the very end one prompt. */
  const onlyIgnored = (count) => async () => {
    if (inflicted.ended < outages.length || agents.begun.size < changes.length - 2 + count) return false;
    const { items, alerts } = await openWork(hosts).catch(() => ({ items: [], alerts: [] }));
    return items.length === count && alerts.filter(({ detail }) => detail.includes("ignored")).length === count;
  };
  if (await watchdog.until(onlyIgnored(1))) {
    await give(changes.at(-1));
    await watchdog.until(onlyIgnored(2));
  }
  dawn.abort();
  await Promise.all([attending, inflicting]);
  return inflicted.failed;
}

const timeout = 400_000 + CHANGES * 20_000;

test.skipIf(!HAS_NAMESPACES)(`a night of ${CHANGES} changes, with SEED=${SEED}`, { timeout }, async () => {
  expect(CHANGES).toBeGreaterThanOrEqual(FEWEST_CHANGES);
  const plan = planNight(SEED, CHANGES);
  const [model, hosts] = [await MockModel.start(), new Hosts()];
  const [note, faults, evidence] = [openDiary(EVIDENCE), [], {}];
  onTestFinished(async ({ task }) => {
    const screens = evidence.screens ?? (hosts.all ? screensOf(hosts) : "");
    const history = JSON.stringify({ plan, ...evidence.night }, undefined, 1);
    saveEvidence(EVIDENCE, hosts, { "screens.txt": screens, "history.json": history });
    if (task.result.state === "fail")
      console.log(`SEED=${SEED} CHANGES=${CHANGES} failed. What happened is in ${EVIDENCE}`);
    model.close();
    await hosts.network?.destroy();
  });

  await hosts.start(model);
  const agents = new Agents(plan, { faults, note, marks: hosts.marks, crash: (seat) => crash(hosts, model, seat) });
  const operator = new Operator(hosts, agents, SEED);
  model.script = agents.script;
  const startedAt = performance.now();
  const failedOutages = await liveThrough(plan, hosts, agents, operator);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  evidence.screens = screensOf(hosts);

  const changes = plan.changes.map(({ name }) => name);
  const lived = { changes, kinds: kindsOf(plan), reviewer: REVIEWER, faults, failedOutages, answers: operator.answers };
  const night = { ...lived, ...(await morning(hosts, model, agents.prompts)) };
  evidence.night = night;
  const violations = check(night);
  const ofKind = (kind) => night.events.filter((event) => event.kind === kind);
  console.log({
    seed: SEED,
    seconds,
    landed: changes.filter((name) => night.main.subjects.includes(name)).length,
    open: night.items.map(({ id }) => id),
    returned: ofKind("merge.returned").length,
    responses: night.usage.responses,
    faults: tally(faults, ({ kind }) => kind),
    tookEffect: tookEffect(night).length,
    alerts: tally(ofKind("alert.raised"), ({ data }) => data.code),
    answers: ofKind("alert.answered").length,
    violations: violations.length,
  });
  expect(violations).toEqual([]);
});
