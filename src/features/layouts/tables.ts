import { name, payload, schema } from "../../platform/store/columns.js";
import type { StoredLayout } from "./layout.js";

/** The rigs that span hosts. A deleted one stays, so that a record from before its end cannot bring it back. */
export const rigLayouts = schema.table("rig_layouts", {
  name: name("name").primaryKey(),
  layout: payload<StoredLayout>("layout").notNull(),
  /** The host that its roster came from, which is the first to be asked for the roster's pack. */
  source: name("source").notNull(),
});
