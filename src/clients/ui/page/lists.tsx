import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { MOST_ROWS, rowLimit } from "../protocol.js";
import { Hint } from "./parts.js";
import { href, type Route, replaceRoute } from "./route.js";

interface TabsProps {
  route: Route;
  param: string;
  tabs: Array<{ value?: string | undefined; label: string; count?: number | undefined }>;
  /** The default is the route's. */
  chosen?: string;
}

/** Links that set one parameter of the route. */
export function Tabs({ route: { name, params }, param, tabs, chosen = params[param] }: TabsProps): JSX.Element {
  return (
    <nav class="tabs" aria-label={param}>
      {tabs.map(({ value, label, count }) => (
        <a key={label} href={href(name, { ...params, limit: "", [param]: value })} aria-current={chosen === value}>
          <span>{label}</span>
          {count !== undefined && <span class="count">{count.toLocaleString()}</span>}
        </a>
      ))}
    </nav>
  );
}

interface FilterProps {
  route: Route;
  param: string;
  label: string;
  placeholder?: string;
  list?: string;
}

/** A field that sets one parameter of the route as it is typed in, so a click elsewhere has nothing left to apply. */
export function Filter({ route: { name, params }, param, label, placeholder = label, list }: FilterProps): JSX.Element {
  const [text, setText] = useState(params[param] ?? "");
  useLayoutEffect(() => setText(params[param] ?? ""), [params[param]]);
  return (
    <input
      type="search"
      autocapitalize="off"
      aria-label={label}
      {...{ list, placeholder }}
      value={text}
      onInput={({ currentTarget: { value } }) => {
        setText(value);
        replaceRoute(href(name, { ...params, [param]: value }));
      }}
    />
  );
}

interface MoreProps {
  route: Route;
  /** The route's parameter that holds this list's limit. */
  param?: string;
  label?: string;
  /** The command that lists them all. */
  command: string;
}

/** Ends every list that is cut. */
export function More({ route, param = "limit", label = "Show older", command }: MoreProps): JSX.Element {
  const limit = rowLimit({ limit: route.params[param] });
  if (limit >= MOST_ROWS) {
    return (
      <p class="more">
        <Hint text={`The page shows ${MOST_ROWS.toLocaleString()}, and there are more. See \`${command}\`.`} />
      </p>
    );
  }
  return (
    <a class="more" href={href(route.name, { ...route.params, [param]: String(Math.min(limit * 4, MOST_ROWS)) })}>
      {label}
    </a>
  );
}
