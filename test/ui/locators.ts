import { expect } from "vitest";
import { createItem } from "../support/calls.js";

export const shows = (locator, text) =>
  expect.poll(async () => (await locator.allInnerTexts()).join("\n")).toContain(text);

export const create = async (host, destination, summary, more = {}) =>
  (await createItem(host.client(), { destination, summary, body: "work", ...more })).item.qitemId;

/** A tab, and the list of its errors, breaches of policy, and requests to elsewhere. */
export async function watchedPage(browser, ui, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (sent) => sent.url().startsWith(ui.url) || faults.push(sent.url()));
  return { page, faults };
}

/** `now` gives the `page` and the `ui`, which a test file has only once its hooks have run. */
export function onPage(now) {
  const region = (name) => now().page.getByRole("region", { name, exact: true });
  const button = (name, within = now().page) => within.getByRole("button", { name, exact: true });
  return {
    region,
    button,
    link: (name) => now().page.getByRole("link", { name, exact: true }),
    field: (name, within = now().page) => within.getByLabel(name, { exact: true }),
    need: (hasText) => region("Needs you").getByRole("listitem").filter({ hasText }),
    open: (route, params = {}) => now().page.goto(`${now().ui.url}#/${route}?${new URLSearchParams(params)}`),
    confirm: () => button("Yes", now().page.getByRole("dialog")).click(),
  };
}
