import type { CallAction } from "../action.js";
import { checkUrl, fetchBody, HTTP_KEYS, requestOf } from "./request.js";

export const httpGet: CallAction = {
  config: { properties: HTTP_KEYS, required: ["url"] },
  repeatable: true,
  check: checkUrl,
  run: (call) => fetchBody(call, requestOf(call, "GET")),
};
