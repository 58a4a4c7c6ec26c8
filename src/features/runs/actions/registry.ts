import type { Action, Actions } from "../action.js";
import { llmInvoke } from "../llm/invoke.js";
import { external } from "./external.js";
import { httpGet } from "./http-get.js";
import { httpPost } from "./http-post.js";
import { jsonParse } from "./json-parse.js";
import { shellExec } from "./shell-exec.js";
import { truncateText } from "./truncate-text.js";

/** The actions that need nothing of the node. Others are added to the map before the engine starts. */
export function basicActions(): Actions {
  return new Map<string, Action>([
    ["http_get", httpGet],
    ["http_post", httpPost],
    ["shell_exec", shellExec],
    ["external", external],
    ["json_parse", jsonParse],
    ["truncate_text", truncateText],
    ["llm_invoke", llmInvoke],
  ]);
}
