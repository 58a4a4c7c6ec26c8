import { fromHosts } from "../../../api/client/hosts.js";
import { type RigError, refusalOnly } from "../../../api/errors.js";
import { UsageRpc } from "../../../api/services.js";
import { chooseSeries, HOUR_MS, joinHistories, spanOf, type UsageChart } from "../usage-chart.js";
import { isOf, type View } from "./view.js";

/** All hosts are asked for their totals first, so that each then keeps the same series apart from the rest. */
export const USAGE_VIEW: View<UsageChart> = {
  read: async ({ client, params, options }) => {
    const { by = "rig" } = params;
    const { byHour, count } = spanOf(params);
    const gaps: UsageChart["gaps"] = [];
    const onMissingHost = (host: string, { message }: RigError): void => void gaps.push({ host, message });
    const windowMs = count * (byHour ? 1 : 24) * HOUR_MS;
    const reports = await fromHosts(client, true, { ...options, onMissingHost }, (via) =>
      client.call(UsageRpc.read, { windowMs, by }, via),
    );
    const chosen = chooseSeries(reports, params);
    const request = { byHour, count, by, keys: chosen.map(({ key }) => key) };
    const asked = reports.map((report) =>
      client.call(UsageRpc.history, request, { ...options, host: report.host }).then(
        (history) => [{ report, history }],
        (error) => {
          onMissingHost(report.host, refusalOnly(error));
          return [];
        },
      ),
    );
    const answers = (await Promise.all(asked)).flat();
    const budgets = answers.flatMap(({ report: { host }, history }) =>
      history.budgets.map((each) => ({ host, ...each })),
    );
    return { ...joinHistories(answers, chosen, params), budgets, gaps };
  },
  touchedBy: (event) => isOf(event, "budget.", "alert.", "host.", "rig."),
  anyHost: true,
  // Spending is no event.
  againMs: () => 3000,
};
