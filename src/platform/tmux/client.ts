import { EventEmitter, once } from "node:events";
import { RigError } from "../../api/errors.js";
import { Connection, TmuxRefusal } from "./connection.js";
import { connectionProblem, TmuxUnresponsive } from "./health.js";
import type { Command } from "./quote.js";
import { serverSettings } from "./settings.js";

const CONNECT_ATTEMPTS = 3;

/** Runs commands in the tmux server at `socket`. It connects on first use, and again after a connection has ended. */
export abstract class TmuxClient extends EventEmitter<{
  /** A tmux that was silent has answered again, or has ended. */
  recover: [];
}> {
  protected closed = false;
  private connection?: Promise<Connection>;
  private current?: Connection;

  constructor(
    readonly socket: string,
    private readonly onError: (error: unknown) => void,
  ) {
    super();
    this.setMaxListeners(0);
  }

  get problem(): TmuxUnresponsive | undefined {
    return this.current?.problem;
  }

  /** Waits out any silence of tmux, and then does `work` again from its start. */
  async whenResponsive<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof TmuxUnresponsive && this.problem)) throw error;
        await once(this, "recover", { signal });
      }
    }
  }

  /** Rejects with `TmuxUnresponsive` rather than wait for a tmux that has fallen silent. */
  async run(...commands: Command[]): Promise<string[]> {
    return (await this.reach()).run(commands);
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.current?.close();
  }

  protected abstract connected(): void;
  protected abstract disconnected(): void;
  protected abstract recovered(): void;
  protected abstract notified(line: string): void;

  protected reach(): Promise<Connection> {
    this.connection ??= this.connect();
    return this.connection;
  }

  /** The connection's own session. */
  protected get session(): string | undefined {
    return this.current?.session;
  }

  /** For a command whose target may have gone meanwhile. */
  protected async attempt(...commands: Command[]): Promise<void> {
    await this.run(...commands).catch((error) => {
      if (!(error instanceof TmuxRefusal)) throw error;
    });
  }

  /** For commands that nobody waits for. */
  protected tell(...commands: Command[]): void {
    if (this.problem) this.once("recover", () => this.tell(...commands));
    else this.attempt(...commands).catch((error) => this.report(error));
  }

  protected report(error: unknown): void {
    if (!this.closed) this.onError(error);
  }

  private async connect(program = "tmux", attempt = 1): Promise<Connection> {
    if (this.closed) throw new RigError("node_unreachable", "The node is stopping.", "Run the command again.");
    const recovered = (): void => {
      if (!this.closed) this.recovered();
    };
    const connection = new Connection(program, this.socket, { notification: (line) => this.notified(line), recovered });
    this.current = connection;
    try {
      await connection.run(serverSettings(connection.session));
    } catch (error) {
      // A client that waits for a frozen server is kept: its first answer is the sign of the thaw.
      if (!connection.problem || connection.problem.matchingClient) {
        await connection.close();
        this.current = undefined;
        const problem = await connectionProblem(this.socket).catch(() => undefined);
        // A server that is on its way out accepts a client and then drops it.
        if (attempt < CONNECT_ATTEMPTS) return this.connect(problem?.matchingClient, attempt + 1);
        this.connection = undefined;
        throw problem ?? error;
      }
    }
    this.connected();
    void connection.closed.then(() => {
      this.connection = this.current = undefined;
      this.disconnected();
      if (connection.problem) recovered();
    });
    return connection;
  }
}
