/** The program behind each real agent's runtime, and how to get it. */
export const AGENT_CLIS = {
  "claude-code": { program: "claude", install: "npm install -g @anthropic-ai/claude-code" },
  codex: { program: "codex", install: "npm install -g @openai/codex" },
  pi: { program: "pi", install: "npm install -g @earendil-works/pi-coding-agent" },
} as const;
