import { Client } from "../core/client.js";
import { serve } from "./server.js";

/** `self` is the id of the host whose node it is a client of. Resolves to the page's address. */
export function serveDashboard(self: string): Promise<string> {
  return serve(new Client(), self);
}
