// The part of Pi's extension API that is used here.

export interface DialogOptions {
  /** Closes the dialog. */
  signal?: AbortSignal;
}

export interface Context {
  cwd: string;
  ui: {
    confirm(title: string, message: string, options?: DialogOptions): Promise<boolean>;
    select(title: string, labels: string[], options?: DialogOptions): Promise<string | undefined>;
    input(title: string, placeholder?: string, options?: DialogOptions): Promise<string | undefined>;
  };
  isIdle(): boolean;
  model?: { contextWindow?: number };
  abort(): void;
  compact(): void;
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
}

export interface Event {
  message?: { role: string; stopReason?: string; errorMessage?: string; content: string | { text?: string }[] };
  toolCallId?: string;
  toolName?: string;
  args?: { command?: string };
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

export function textOf({ content }: NonNullable<Event["message"]>): string {
  return typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join("\n");
}
