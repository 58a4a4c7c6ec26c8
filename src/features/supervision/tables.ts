import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { Offer } from "./offers.js";
import type { SeatRecord } from "./state.js";

export const supervisedSeats = schema.table("supervised_seats", {
  seat: name("seat").primaryKey(),
  record: payload<SeatRecord>("record").notNull(),
});

export const poolOffers = schema.table("pool_offers", {
  pool: name("pool").primaryKey(),
  offers: payload<Offer[]>("offers").notNull(),
});

/** Each account's latest limit. The row stays when that ends, so that older news from a peer cannot bring it back. */
export const accountLimits = schema.table("account_limits", {
  account: name("account").primaryKey(),
  since: int53("since").notNull(),
  until: int53("until"),
  changedAt: int53("changed_at").notNull(),
});

export type LimitRow = typeof accountLimits.$inferSelect;
