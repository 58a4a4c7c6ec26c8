/** Holds a `PiSetup` as JSON. */
export const SETUP_VARIABLE = "RIGMESH_AGENT_SETUP";

/** What the launcher tells the extension. */
export interface PiSetup {
  folder: string;
  inbox: string;
  /** Commands that need no approval. */
  allow?: string[];
  mcpServers: Record<string, object>;
}
