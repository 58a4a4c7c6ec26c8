import { and, desc, eq, getTableColumns, lt } from "drizzle-orm";
import { oneOf } from "../../api/errors.js";
import type { GetRunRequest, RunDetail, RunStep, RunSummary } from "../../api/gen/rigmesh/v1/runs.js";
import { checkId, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { RUN_STATUSES, stepsIn } from "../../api/runs.js";
import { indexBy } from "../../base/collections.js";
import { stringifyJson } from "../../base/json.js";
import { anyOf } from "../../platform/store/database.js";
import { type PageSource, takePage } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import { readRecords } from "../state/records.js";
import { runNotFound } from "./load-run.js";
import type { PlanStep } from "./plan.js";
import { isDone, unknownStep } from "./run.js";
import { type RunRow, runs, type StepRow, stepId, steps } from "./tables.js";

const { plan: _plan, inputs: _inputs, outputs: _outputs, fingerprints: _prints, ...LISTED } = getTableColumns(runs);
const STEPS_A_PAGE = 1000;

export function summarize(row: Pick<RunRow, keyof typeof LISTED>, now: number, warnings: string[] = []): RunSummary {
  const { id, name, status, priority, file, stepCount, cursor, startedAt, finishedAt, error } = row;
  return {
    id,
    name,
    status,
    priority,
    file,
    stepCount,
    cursor,
    warnings,
    startedBy: triple({ seat: row.sourceSeat, host: row.sourceHost }),
    startedAt: isoTime(startedAt),
    finishedAt: isoTime(finishedAt),
    durationMs: Math.max((finishedAt ?? now) - startedAt, 0),
    failure: error ? stringifyJson(error) : undefined,
  };
}

export function newestRuns({ db, clock }: Store, status: string | undefined): PageSource<RunSummary> {
  const wanted = status === undefined ? undefined : eq(runs.status, oneOf("run status", status, RUN_STATUSES));
  return async (before = Number.MAX_SAFE_INTEGER, limit) => {
    const where = and(wanted, lt(runs.seq, before));
    const rows = await db.select(LISTED).from(runs).where(where).orderBy(desc(runs.seq)).limit(limit);
    return { rows: rows.map((row) => summarize(row, clock.now())), next: rows[limit - 1]?.seq };
  };
}

export function describeStep(plan: PlanStep, row?: StepRow, outputJson?: string): RunStep {
  return {
    name: plan.name,
    action: plan.action,
    dependsOn: plan.dependsOn,
    status: row?.status ?? "pending",
    configJson: stringifyJson(row?.config ?? plan.config),
    inputFromJson: stringifyJson(plan.inputFrom),
    outputJson,
    failure: row?.error ? stringifyJson(row.error) : undefined,
    attempts: row?.attempts ?? 0,
    startedAt: isoTime(row?.startedAt),
    finishedAt: isoTime(row?.finishedAt),
    handle: row?.handle ?? undefined,
  };
}

function selectSteps({ id, plan }: RunRow, { step: name, withoutSteps }: GetRunRequest): PlanStep[] {
  if (name === undefined) return withoutSteps ? [] : plan.steps;
  const byName = indexBy(plan.steps, (step) => step.name);
  const step = byName.get(name);
  if (!step) throw unknownStep(id, name, byName.keys());
  return [...new Set([...stepsIn(step.inputFrom), name])].flatMap((each) => byName.get(each) ?? []);
}

/** As many steps as fill a page. Outputs beyond it are never read. */
export async function readRun({ db, clock }: Store, request: GetRunRequest): Promise<RunDetail> {
  const [run] = await db
    .select()
    .from(runs)
    .where(eq(runs.id, checkId(request.id)));
  if (!run) throw runNotFound(request.id);
  const { from = 0 } = request;
  const first = request.from === undefined;
  const inputsJson = first ? stringifyJson(run.inputs) : undefined;
  const outputsJson = first && run.outputs ? stringifyJson(run.outputs) : undefined;

  const selected = selectSteps(run, request);
  const candidates = selected.slice(from, from + STEPS_A_PAGE);
  const ids = candidates.map(({ name }) => stepId(run.id, name));
  const stored = ids.length > 0 ? await db.select().from(steps).where(anyOf(steps.id, "ids")).execute({ ids }) : [];
  const rows = indexBy(stored, ({ id }) => id);
  const page = takePage(
    candidates.map((plan) => ({ plan, row: rows.get(stepId(run.id, plan.name)) })),
    ({ row }) => (row?.size ?? 0) + stringifyJson(row?.config ?? null).length,
    outputsJson?.length,
  );
  const refs = page.map(({ plan, row }) => ({
    taskId: run.id,
    key: plan.name,
    version: row && isDone(row.status) ? (row.version ?? 0) : 0,
  }));
  const records = refs.length > 0 ? await readRecords(db, refs) : [];
  return {
    run: summarize(run, clock.now()),
    inputsJson,
    outputsJson,
    steps: page.map(({ plan, row }, index) => describeStep(plan, row, records[index]?.payloadJson)),
    next: from + page.length < selected.length ? from + page.length : undefined,
  };
}
