import { once } from "node:events";
import { connect } from "node:net";
import { WebSocket } from "ws";

export interface ThreadStatus {
  type: string;
  activeFlags?: string[];
}

export interface Thread {
  id: string;
  path: string | null;
  status: ThreadStatus;
  ephemeral: boolean;
  parentThreadId?: string | null;
}

export interface TurnError {
  message: string;
  additionalDetails?: string | null;
  /** A name, or an object whose one key is the name. */
  codexErrorInfo?: string | Record<string, { httpStatusCode?: number | null } | null> | null;
}

export interface Turn {
  id: string;
  status: string;
  error?: TurnError | null;
}

export type RateLimits = Record<"primary" | "secondary", { usedPercent: number; resetsAt: number | null } | null>;

export interface Config {
  developer_instructions?: string | null;
  approval_policy?: unknown;
  approvals_reviewer?: string | null;
  sandbox_mode?: string | null;
  default_permissions?: string | null;
}

/** The part of the app server's JSON-RPC that is used here. */
export interface Rpc {
  id?: string | number;
  method?: string;
  params?: {
    threadId?: string;
    status?: ThreadStatus;
    item?: { type: string; text?: string; content?: { text?: string }[] };
    turn?: Turn;
    error?: TurnError;
    willRetry?: boolean;
    rateLimits?: RateLimits;
    ephemeral?: boolean | null;
    config?: object | null;
  };
  result?: { thread?: Thread; config?: Config };
  error?: { message: string };
}

export const SOCKET_OPTIONS = { perMessageDeflate: false, maxPayload: 0 };

/** A connection to the app server, on which our own calls travel among those of the terminal program. */
export class Connection {
  private readonly calls = new Map<Rpc["id"], (answer: Rpc) => void>();
  private count = 0;

  static async open(path: string): Promise<Connection> {
    const socket = new WebSocket("ws://localhost/", { ...SOCKET_OPTIONS, createConnection: () => connect(path) });
    await once(socket, "open");
    return new Connection(socket.on("error", () => {}));
  }

  private constructor(readonly socket: WebSocket) {}

  /** Passes on everything but the answers to `call`. */
  listen(listener: (rpc: Rpc, source: string) => void): void {
    this.socket.on("message", (data) => {
      const source = String(data);
      const rpc: Rpc = JSON.parse(source);
      const caller = rpc.method ? undefined : this.calls.get(rpc.id);
      if (!caller) return listener(rpc, source);
      this.calls.delete(rpc.id);
      caller(rpc);
    });
  }

  call(method: string, params: object): Promise<Rpc> {
    const id = `rigmesh-${++this.count}`;
    this.socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve) => this.calls.set(id, resolve));
  }
}
