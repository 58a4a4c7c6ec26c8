import type { JSX } from "preact";
import { AlertPage, NeedsPage } from "./alerts/needs.js";
import { DigestPage } from "./digest.js";
import { ItemPage } from "./item/item.js";
import { NewItemPage } from "./item/new-item.js";
import { QueuePage } from "./item/queue.js";
import { MergePage } from "./merge/merge.js";
import { MergesPage } from "./merge/merges.js";
import { Overview } from "./overview/overview.js";
import { OutboxPage } from "./overview/undelivered.js";
import type { PageProps } from "./route.js";
import { RunPage } from "./run/run.js";
import { RunsPage } from "./run/runs.js";
import { SchedulesPage } from "./schedules.js";
import { SeatPage } from "./seat/seat.js";
import { UsagePage } from "./usage/usage.js";

interface Section {
  label: string;
  /** By their route's name. The section's link leads to the first. */
  pages: Record<string, (props: PageProps) => JSX.Element>;
}

/** The navigation. A phone's width has room for seven. */
export const SECTIONS: Section[] = [
  {
    label: "Overview",
    pages: { "": Overview, seat: SeatPage, needs: NeedsPage, alert: AlertPage, outbox: OutboxPage },
  },
  { label: "Queue", pages: { queue: QueuePage, item: ItemPage, new: NewItemPage } },
  { label: "Runs", pages: { runs: RunsPage, run: RunPage } },
  { label: "Merges", pages: { merges: MergesPage, merge: MergePage } },
  { label: "Schedules", pages: { schedules: SchedulesPage } },
  { label: "Digest", pages: { digest: DigestPage } },
  { label: "Usage", pages: { usage: UsagePage } },
];

export const PAGES = new Map(SECTIONS.flatMap(({ pages }) => Object.entries(pages)));
