import type { MovedSeat } from "../../api/gen/rigmesh/v1/layouts.js";
import { name, payload, schema } from "../../platform/store/columns.js";
import type { StoredLayout } from "./layout.js";

/** The rigs that span hosts. A deleted one stays, so that a record from before its end cannot bring it back. */
export const rigLayouts = schema.table("rig_layouts", {
  name: name("name").primaryKey(),
  layout: payload<StoredLayout>("layout").notNull(),
  /** The host that its roster came from, which is the first to be asked for the roster's pack. */
  source: name("source").notNull(),
});

/** What each linked host has said of the moved seats of rigs that this host has no part in. */
export const movedSeats = schema.table("moved_seats", {
  host: name("host").primaryKey(),
  seats: payload<MovedSeat[]>("seats").notNull(),
});
