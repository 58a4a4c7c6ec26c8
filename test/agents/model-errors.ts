const anthropic = (status, type, message, headers = {}) => ({
  status,
  headers,
  body: { type: "error", error: { type, message } },
});
const openAi = (status, error, headers = {}) => ({ status, headers, body: { error } });

/** How each API says no. `resetsAt` is in seconds since 1970. */
export const ERRORS = {
  "/v1/messages": {
    limit(resetsAt) {
      const unified = {
        status: "rejected",
        reset: resetsAt,
        "representative-claim": "five_hour",
        "5h-status": "rejected",
        "5h-utilization": "1.0",
        "5h-reset": resetsAt,
        "7d-utilization": "0.5",
        "7d-reset": resetsAt + 86_400,
        "overage-status": "rejected",
        "overage-disabled-reason": "org_level_disabled",
      };
      const headers = Object.entries(unified).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]);
      return anthropic(429, "rate_limit_error", "This request would exceed your account's rate limit.", {
        "retry-after": Math.max(1, Math.ceil(resetsAt - Date.now() / 1000)),
        ...Object.fromEntries(headers),
      });
    },
    login: () => anthropic(401, "authentication_error", "invalid x-api-key"),
    server: () => anthropic(500, "api_error", "Internal server error"),
    full: () => anthropic(400, "invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum"),
  },

  "/v1/responses": {
    limit: (resetsAt) =>
      openAi(
        429,
        { type: "usage_limit_reached", plan_type: "plus", resets_at: resetsAt },
        {
          "x-codex-primary-used-percent": 100,
          "x-codex-primary-window-minutes": 300,
          "x-codex-primary-reset-at": resetsAt,
        },
      ),
    login: () => openAi(401, { type: "invalid_request_error", code: "invalid_api_key", message: "Incorrect API key" }),
    server: () => openAi(500, { type: "server_error", message: "Internal server error" }),
    // This one comes inside the stream.
    full: () => ({
      events: [
        {
          type: "response.failed",
          response: { error: { code: "context_length_exceeded", message: "Your input exceeds the context window." } },
        },
      ],
    }),
  },
};
