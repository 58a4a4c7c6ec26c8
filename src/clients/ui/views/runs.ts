import { getRun } from "../../../api/client/runs.js";
import { inTimeOrder, openTaskLogs } from "../../../api/client/task-log.js";
import type { Event } from "../../../api/gen/rigmesh/v1/events.js";
import { runs } from "../../../api/verbs/index.js";
import { type Params, rowLimit } from "../protocol.js";
import { isOf, type ViewsNamed } from "./view.js";

/** Of a longer log, this many lines of each end are shown. */
const LINES_AN_END = 5000;

const aboutRun = (event: Event, { id }: Params): boolean => event.subject === id;

export const RUN_VIEWS: ViewsNamed<"runs" | "run" | "step" | "log"> = {
  runs: {
    read: ({ client, params, options }) =>
      runs.list.perform(client, { limit: rowLimit(params), status: params.status }, options),
    touchedBy: (event) => isOf(event, "run."),
  },
  run: {
    read: async ({ client, params: { id = "" }, options }) => {
      const run = await getRun(client, id, options);
      const steps = Object.entries(run.steps).map(([name, { config, input, output, ...step }]) => ({ name, ...step }));
      return { ...run, steps };
    },
    touchedBy: aboutRun,
  },
  step: {
    read: async ({ client, params: { id = "", step = "" }, options }) =>
      (await getRun(client, id, { ...options, step })).steps[step],
    touchedBy: aboutRun,
  },
  log: {
    read: async ({ client, params: { id = "", step }, options }) => {
      const lines: string[] = [];
      let cut = 0;
      const trimMiddle = (): void => {
        cut += lines.splice(LINES_AN_END, lines.length - 2 * LINES_AN_END).length;
      };
      for await (const { source, text } of inTimeOrder(await openTaskLogs(client, id, options)))
        if (source === step && lines.push(text) > 3 * LINES_AN_END) trimMiddle();
      trimMiddle();
      if (cut > 0) lines.splice(LINES_AN_END, 0, "⋯");
      return { lines, cut };
    },
    touchedBy: aboutRun,
    againMs: (_, { running }) => (running ? 1000 : undefined),
  },
};
