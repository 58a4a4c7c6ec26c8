import { name, payload, schema } from "../../platform/store/columns.js";
import type { Move } from "./machine.js";

/** The moves that this host has a part in, until that part is done. */
export const moves = schema.table("moves", {
  id: name("id").primaryKey(),
  move: payload<Move>("move").notNull(),
});
