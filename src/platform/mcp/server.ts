import type { Environment } from "../../api/environment.js";
import type { Network } from "../http/network.js";

export interface ProgramServer {
  command: string;
  args: string[];
  cwd: string;
  env: Environment;
}

export interface HttpServer {
  url: URL;
  headers: Record<string, string>;
  network: Network;
}

/** A server as one caller reaches it. */
export interface Server {
  name: string;
  /** Calls with the same key may share a connection. */
  key: string;
  reach: ProgramServer | HttpServer;
  /** The caller's, and the credentials that are written into the server's own entry. */
  secrets: string[];
}
