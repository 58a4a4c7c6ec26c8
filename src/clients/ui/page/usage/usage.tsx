import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatCount, formatUsd } from "../../../../api/client/usage.js";
import { type Amount, type Series, SPANS, seriesId, spanOf, total, type UsageChart } from "../../usage-chart.js";
import { Gaps } from "../gaps.js";
import { Tabs } from "../lists.js";
import { useView } from "../live.js";
import { Empty, Panel, Trouble } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { Bars, REST, Swatch } from "./bars.js";
import { Budgets } from "./budgets.js";

const GROUPS = [{ label: "by rig" }, { value: "seat", label: "by seat" }, { value: "model", label: "by model" }];
const MEASURES = [{ label: "cost" }, { value: "tokens", label: "tokens" }];

const formatOf = (options: Intl.DateTimeFormatOptions): ((ms: number) => string) =>
  new Intl.DateTimeFormat(undefined, options).format;
/** Hours are told in the browser's time zone. A day is a date, which stands here as its midnight in UTC. */
const HOURS = {
  tick: formatOf({ hour: "numeric" }),
  whole: formatOf({ weekday: "short", hour: "numeric", minute: "2-digit" }),
};
const DATE = { timeZone: "UTC", month: "short", day: "numeric" } as const;
const DAYS = { tick: formatOf(DATE), whole: formatOf({ ...DATE, weekday: "short" }) };
const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

function Chart({ chart, hosts, route }: PageProps & { chart: UsageChart }): JSX.Element {
  const { series, periods, budgets } = chart;
  const { params } = route;
  const { byHour, label } = spanOf(params);
  const inTokens = params.measure === "tokens";
  const times = byHour ? HOURS : DAYS;
  // By its time, so that the choice stays on its bar when a new one begins.
  const [chosenMs, setChosenMs] = useState<number>();
  const period = periods.find(({ startMs }) => startMs === chosenMs) ?? periods.at(-1);
  if (!period || series.length === 0) return <Empty title={`No model was used in the last ${label}`} />;

  function said({ value, partial }: Amount = total([])): string {
    const known = inTokens ? formatCount(value) : formatUsd(value);
    return partial ? (value > 0 ? `over ${known}` : "unknown") : known;
  }
  function nameOf({ key, host }: Series): string {
    const other = hosts.find(({ id, link }) => link && id === host);
    return other ? `${key}@${other.name}` : key || "all others";
  }
  const names = series.map(nameOf);
  const looks = series.map(({ key }, place) => (key ? place : REST));
  const totals = series.map((_, place) => total(periods.flatMap(({ amounts }) => amounts[place] ?? [])));
  const used = period.amounts.flatMap((each, place) =>
    each.value || each.partial ? `${names[place]} ${said(each)}` : [],
  );
  // A budget is one rig's or seat's, and a day's, so only such a chart can show it.
  const [alone] = series.length === 1 && !byHour && params.by !== "model" ? series : [];
  const budget = budgets.find(
    ({ subject, host, kind }) =>
      subject === alone?.key && host === (alone.host ?? host) && kind === (inTokens ? "tokens_per_day" : "usd_per_day"),
  );
  return (
    <>
      <Bars
        label={`${inTokens ? "Tokens" : "Cost"} by ${byHour ? "hour" : "day"}`}
        bars={periods.map(({ startMs, amounts }) => ({ tick: times.tick(startMs), amounts }))}
        looks={looks}
        budget={budget?.amount}
        onAxis={(value) => (inTokens ? "" : "$") + SHORT.format(value)}
        chosen={periods.indexOf(period)}
        spoken={[`${times.whole(period.startMs)}: ${said(total(period.amounts))}`, ...used].join("; ")}
        choose={(index) => setChosenMs(periods[index]?.startMs)}
      />
      <table class="figures" aria-label="Legend">
        <thead>
          <tr>
            <th scope="col">{params.by ?? "rig"}</th>
            <th scope="col">{times.whole(period.startMs)}</th>
            <th scope="col">{label}</th>
          </tr>
        </thead>
        <tbody>
          {series.map((each, place) => (
            <tr key={seriesId(each)}>
              <th scope="row">
                <a href={each.key ? href("usage", { ...params, only: seriesId(each) }) : undefined}>
                  <Swatch look={looks[place] ?? REST} />
                  {names[place]}
                </a>
              </th>
              <td>{said(period.amounts[place])}</td>
              <td>{said(totals[place])}</td>
            </tr>
          ))}
          <tr>
            <th scope="row">Total</th>
            <td>{said(total(period.amounts))}</td>
            <td>{said(total(totals))}</td>
          </tr>
        </tbody>
      </table>
      {total(totals).partial && (
        <p class="more">A + marks a bar that lacks what is not known, such as the price of a model.</p>
      )}
      <details class="all-figures">
        <summary>All figures as a table</summary>
        <div class="scroller">
          <table class="figures" aria-label="All figures">
            <thead>
              <tr>
                {[byHour ? "Hour" : "Day", ...names, "Total"].map((name) => (
                  <th key={name} scope="col">
                    {name}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {periods.toReversed().map(({ startMs, amounts }) => (
                <tr key={startMs}>
                  <th scope="row">{times.whole(startMs)}</th>
                  {[...amounts, total(amounts)].map((each, place) => (
                    <td key={place}>{said(each)}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </details>
    </>
  );
}

export function UsagePage({ hosts, route }: PageProps): JSX.Element {
  const { span, by, measure, only } = route.params;
  const reading = useView("usage", { span, by, measure, only });
  const chart = reading.value;
  const whole = { name: route.name, params: { span, by, measure } };
  const aside = only ? (
    <a href={href("usage", whole.params)}>Show all</a>
  ) : (
    <span class="faint">{measure ? "cached ones included" : "an estimate at list prices"}</span>
  );
  return (
    <div class="stack report">
      <header class="heading">
        <h1>Usage</h1>
      </header>
      <div class="choices">
        <Tabs route={route} param="span" tabs={SPANS.map(({ value, label }) => ({ value, label }))} />
        <Tabs route={whole} param="by" tabs={GROUPS} />
        <Tabs route={route} param="measure" tabs={MEASURES} />
      </div>
      <Trouble reading={reading} />
      <Gaps gaps={chart?.gaps} />
      <div class="split">
        <Panel title={measure === "tokens" ? "Tokens" : "Cost"} aside={aside}>
          {chart && <Chart {...{ chart, hosts, route }} />}
        </Panel>
        {chart && <Budgets budgets={chart.budgets} />}
      </div>
    </div>
  );
}
