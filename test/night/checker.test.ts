import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { git } from "../spanning/support.js";
import { Host } from "../support/host.js";
import { check } from "./checker.js";
import { createProject, readMain } from "./project.js";
import { FEWEST_CHANGES, kindsOf, planNight } from "./schedule.js";

const LANDED = ["a", "b", "c", "d", "e", "f"];
const event = (kind, subject, data = {}, host = "home") => ({ kind, subject, data, host, at: 20 });
const raised = (code, subject) => event("alert.raised", "id", { code, subject });
const returned = (reason) => event("merge.returned", "id", { title: "Mend a", reason });

/** For each kind of fault, the one event that shows it. */
const SIGNS = {
  forget: event("supervision.reminded", "dev"),
  neglect: raised("item.stuck", "a"),
  crash: event("supervision.restarted", "dev"),
  hang: raised("seat.stalled", "dev"),
  limit: event("account.limited", "(pi)"),
  "long limit": raised("seat.limited", "dev"),
  "model error": event("supervision.prompted", "dev", { after: "error" }),
  "full context": event("supervision.compacted", "dev"),
  prompt: raised("seat.asking", "dev"),
  question: raised("item.question", "a"),
  conflict: returned("It conflicts with main in changes/b."),
  clash: returned("On top of main, the check failed."),
  rejection: returned("qa did not approve it."),
  cut: event("host.down", "far"),
  sleep: event("host.down", "laptop"),
  move: event("move.confirming", "dev", {}, "far"),
};

function goodNight() {
  const kinds = [...Object.keys(SIGNS), "kill"];
  const tokens = () => ({ dev: { input: 1, cacheRead: 2, cacheWrite: 3, output: 4 } });
  const hostOf = (kind) => (kind === "sleep" ? "laptop" : "far");
  return {
    changes: [...LANDED, "asked", "prompted"],
    reviewer: "qa",
    main: {
      files: [...LANDED],
      subjects: [...LANDED, "Mend a"],
      commits: [
        { commit: "root", passes: true, brings: [] },
        ...LANDED.map((name) => ({ commit: `merge-${name}`, passes: true, brings: [name], approvedBy: "qa" })),
      ],
    },
    pulled: "merge-f",
    items: [
      { id: "item-1", change: "asked", progress: "it waits for a person's answer" },
      { id: "item-2", change: "prompted", progress: "dev waits for a person's answer to the alert alert-2" },
    ],
    alerts: [
      { id: "alert-1", subject: "item-1", severity: "warning" },
      { id: "alert-2", subject: "dev", severity: "warning" },
    ],
    prompts: [
      { file: "allowed.mark", ranAt: 31, endedAt: 32 },
      { file: "denied.mark", endedAt: 32 },
      { file: "x.mark" },
    ],
    answers: [
      { id: "alert-3", code: "seat.asking", summary: "touch allowed.mark", choice: "allow", at: 30 },
      { id: "alert-4", code: "seat.asking", summary: "touch denied.mark", choice: "deny", at: 30 },
    ],
    events: [
      event("alert.answered", "alert-3", { by: "human@host@laptop", choice: "allow" }),
      event("rig.down", "shop", {}, "far"),
      ...structuredClone(Object.values(SIGNS)),
    ],
    usage: { counted: tokens(), served: tokens() },
    places: { dev: ["far"] },
    left: [],
    errors: [],
    kinds,
    faults: kinds.map((kind) => ({ kind, at: 10, seat: "dev", change: "a", host: hostOf(kind), pid: 1, nextPid: 2 })),
    failedOutages: [],
  };
}

function judge(spoil) {
  const night = goodNight();
  spoil(night);
  return check(night).map(({ rule, detail }) => `${rule}: ${detail}`);
}

function takeOffMain({ main }, name) {
  main.subjects = main.subjects.filter((each) => each !== name);
  for (const commit of main.commits) commit.brings = commit.brings.filter((each) => each !== name);
}

const set = (target, fields) => Object.assign(target, fields);

test("a good night passes", () => {
  expect(check(goodNight())).toEqual([]);
});

test.each([
  ["landing: a is on main 2 times", ({ main }) => main.subjects.push("a")],
  ["landing: b is on main 2 times", ({ main }) => main.commits[1].brings.push("b")],
  ["landing: a was merged, and main has lost its file", ({ main }) => main.files.shift()],
  ["landing: a is neither on main nor in an open alert", (night) => takeOffMain(night, "a")],
  ["landing: asked is neither", ({ items }) => items.shift()],
  ["landing: asked is neither", ({ alerts }) => set(alerts[0], { severity: "info" })],
  ["landing: prompted is neither", ({ alerts }) => alerts.pop()],
  ["landing: the laptop pulled merge-e", (night) => set(night, { pulled: "merge-e" })],
  ["watched: item-3 is open", ({ items }) => items.push({ id: "item-3", change: "a", progress: "dev is idle" })],
  ["green: merge-b fails the check", ({ main }) => set(main.commits[2], { passes: false })],
  ["green: merge-b was not approved", ({ main }) => set(main.commits[2], { approvedBy: "dev" })],
  ["answered: touch allowed.mark ran before", ({ prompts }) => set(prompts[0], { ranAt: 29 })],
  ["answered: touch denied.mark ran before", ({ prompts }) => set(prompts[1], { ranAt: 31 })],
  ["answered: touch x.mark ran before", ({ prompts }) => set(prompts[2], { ranAt: 31 })],
  ["answered: the prompt for x.mark ended", ({ prompts }) => set(prompts[2], { endedAt: 31 })],
  ["answered: the prompt for denied.mark ended", ({ prompts }) => set(prompts[1], { endedAt: 29 })],
  ["answered: dev@far answered", ({ events }) => set(events[0].data, { by: "dev@far" })],
  [
    "answered: human@host@laptop answered alert-3 with always",
    ({ events }) => set(events[0].data, { choice: "always" }),
  ],
  ["answered: human@host@laptop answered alert-2", ({ events }) => set(events[0], { subject: "alert-2" })],
  ["usage: dev is said to have used 1,2,3,5", ({ usage }) => usage.counted.dev.output++],
  ["usage: dev is said to have used 1,1,3,4", ({ usage }) => usage.counted.dev.cacheRead--],
  ["usage: qa is said", ({ usage }) => set(usage.served, { qa: usage.served.dev })],
  ["usage: qa is said", ({ usage }) => set(usage.counted, { qa: usage.served.dev })],
  ["logs: a call broke", ({ errors }) => errors.push("a call broke")],
  ["running: dev ran on 2 hosts", ({ places }) => places.dev.push("home")],
  ["running: dev ran on 0 hosts", ({ places }) => places.dev.pop()],
  ["running: 7 is left on far", ({ left }) => left.push({ host: "far", pid: 7, command: "codex" })],
  ["eventful: no kill took effect", ({ faults }) => set(faults.at(-1), { nextPid: 1 })],
  ["eventful: no forget took effect", ({ faults }) => faults.shift()],
  ["eventful: no forget took effect", ({ faults }) => set(faults[0], { at: 21 })],
  ["eventful: no forget took effect", ({ faults }) => set(faults[0], { seat: "qa" })],
  ["eventful: a move hung", ({ failedOutages }) => failedOutages.push("a move hung")],
])("it finds %s", (violation, spoil) => {
  expect(judge(spoil)).toContainEqual(expect.stringContaining(violation));
});

test.each(Object.keys(SIGNS))("a night fails if its %s left no sign", (kind) => {
  const violations = judge(({ events }) => events.splice(2 + Object.keys(SIGNS).indexOf(kind), 1));
  expect(violations).toEqual([`eventful: no ${kind} took effect`]);
});

test("an agent that forgets after its one reminder is met by the alert", () => {
  const violations = judge(({ events, faults }) => {
    events.splice(2, 1);
    faults[0].wasReminded = true;
  });
  expect(violations).toEqual([]);
});

test("a night fails if little landed, though all the rest is in alerts", () => {
  const violations = judge((night) => {
    takeOffMain(night, "a");
    night.items.push({ id: "item-3", change: "a" });
    night.alerts.push({ id: "alert-5", subject: "item-3", severity: "warning" });
  });
  expect(violations).toEqual(["eventful: only 5 of 8 changes landed"]);
});

test("a check that failed in the middle of main's history, and a change that came twice, are read from git", () => {
  const scratch = mkdtempSync(join(tmpdir(), "rig-night-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const project = createProject(new Host(scratch));
  for (const content of ["first\n", "a\n"]) {
    writeFileSync(join(project, "changes/a"), content);
    git(project, "add", ".");
    git(project, "commit", "-qm", "a");
  }
  expect(readMain(project, scratch)).toMatchObject({
    files: ["a", "first"],
    subjects: ["a", "a", "Begin"],
    commits: [{ passes: true }, { passes: false, brings: ["a"] }, { passes: true, brings: ["a"] }],
  });
});

test("a seed fixes the plan, and each has every kind of fault while there is work", () => {
  const sizes = fc.integer({ min: FEWEST_CHANGES, max: 80 });
  const holds = fc.property(fc.nat(), sizes, (seed, size) => {
    const plan = planNight(seed, size);
    expect(planNight(seed, size)).toEqual(plan);
    expect(kindsOf(plan)).toHaveLength(size > 25 ? 17 : 13);
    expect(Math.max(...plan.outages.map(({ after }) => after))).toBeLessThan(size);
  });
  fc.assert(holds, { numRuns: 20 });
});
