import type { JSX } from "preact";
import { formatCount, formatUsd } from "../../../../api/client/usage.js";
import type { UsageChart } from "../../usage-chart.js";
import { HostName, Panel } from "../parts.js";

export function Budgets({ budgets }: Pick<UsageChart, "budgets">): JSX.Element {
  const fullest = budgets.toSorted((a, b) => b.spent / b.allowed - a.spent / a.allowed);
  return (
    <Panel title="Budgets">
      {budgets.length === 0 && (
        <p class="padded faint">
          None is set. A rig's file takes one such as <code>{"budget: { usd_per_day: 20 }"}</code>.
        </p>
      )}
      <ul class="rows">
        {fullest.map(({ host, subject, kind, spent, amount, allowed, item }) => {
          const said = (value: number): string =>
            kind === "tokens_per_day" ? `${formatCount(value)} tokens` : formatUsd(value);
          const reached = spent >= allowed;
          return (
            <li key={`${host} ${subject} ${kind}`} class={reached ? "bad" : spent >= 0.8 * allowed ? "warn" : "good"}>
              <header>
                <strong>{subject}</strong>
                <span class="faint">
                  on <HostName id={host} />
                </span>
                {reached && <span class="badge">reached</span>}
              </header>
              <div class="meter gauge">
                <span style={{ width: `${Math.min(100 * (spent / allowed), 100)}%` }} />
              </div>
              <p class="reason">
                {said(spent)} of {said(allowed)} {item ? `for ${item}` : "today"}
                {allowed !== amount && `, raised from ${said(amount)}`}
              </p>
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}
