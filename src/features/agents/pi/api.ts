// The part of Pi's extension API that is used here.

export interface Context {
  isIdle(): boolean;
  abort(): void;
  compact(): void;
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
}

export interface Event {
  message?: { role: string; stopReason?: string; errorMessage?: string; content: string | { text?: string }[] };
  reason?: string;
  aborted?: boolean;
  status?: number;
  headers?: Record<string, string>;
}

export interface Pi {
  on(event: string, handler: (event: Event, context: Context) => unknown): void;
  sendUserMessage(text: string, options: { deliverAs: "steer" }): void;
  registerMcpServer?(name: string, config: object): void;
}
