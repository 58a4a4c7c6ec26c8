import type { NodeClient } from "../../api/client/node-client.js";
import { Client } from "../core/client.js";
import { serve } from "./server.js";

/** `self` is the id of the host whose node it is a client of. Resolves to the page's address. */
export function serveDashboard(self: string): Promise<string> {
  const client = new Client();
  // The page never starts a node that someone has stopped.
  const call: NodeClient["call"] = (method, request, options) =>
    client.call(method, request, { ...options, start: false });
  return serve({ env: client.env, call }, self);
}
