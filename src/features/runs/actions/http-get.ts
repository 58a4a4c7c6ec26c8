import type { CallAction } from "../action.js";
import { checkHttpStep, fetchBody, HTTP_KEYS, requestOf } from "./request.js";

export const httpGet: CallAction = {
  config: { properties: HTTP_KEYS, required: ["url"] },
  repeatable: true,
  check: checkHttpStep,
  run: (call) => fetchBody(call, requestOf(call, "GET")),
};
