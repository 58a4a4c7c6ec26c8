/** What the launcher tells the bridge, in a file. */
export interface BridgeSetup {
  program: string;
  /** For the server and the terminal program alike. */
  flags: string[];
  /** For the server alone: given these, the terminal program refuses to resume. */
  permissionFlags: string[];
  /** For the terminal program alone. */
  args: string[];
  /** Given to each thread as it opens, since a command line would show the variables in it to other users. */
  threadConfig: Record<string, unknown>;
  cwd: string;
  folder: string;
  spendFile: string;
  sockets: { inbox: string; server: string; relay: string };
  briefing: string;
  skills: string;
  /** Commands that need no approval. */
  allow: string[];
  /** The thread to go on with. */
  resume?: string;
}
