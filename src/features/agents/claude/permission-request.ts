import { ask } from "../../seats/runtimes/asking/ask.js";
import type { Question } from "../../seats/runtimes/asking/protocol.js";
import {
  ALWAYS,
  answerText,
  DENY,
  type Option,
  permission,
  plan,
  question,
  refusal,
} from "../../seats/runtimes/asking/questions.js";

interface Edit {
  old_string?: string;
  new_string?: string;
}

interface ToolInput extends Edit {
  command?: string;
  description?: string;
  file_path?: string;
  content?: string;
  edits?: Edit[];
  replace_all?: boolean;
  dangerouslyDisableSandbox?: boolean;
  plan?: string;
  questions?: Array<{ question: string; options?: Option[]; multiSelect?: boolean }>;
}

interface PermissionUpdate {
  type: string;
  rules?: Array<{ toolName: string; ruleContent?: string | undefined }>;
  behavior?: string;
  mode?: string;
  directories?: string[];
}

/** What the `PermissionRequest` hook is given. */
export interface PermissionRequest {
  cwd: string;
  transcript_path: string;
  tool_name: string;
  tool_input: ToolInput;
  permission_suggestions?: PermissionUpdate[];
  /** Set for a subagent. */
  agent_id?: string;
}

function marked(mark: string, text = ""): string[] {
  return text === "" ? [] : text.split("\n").map((line) => mark + line);
}

function diffOf({ file_path: path, content, edits, replace_all: everywhere, ...edit }: ToolInput): string {
  const hunks = (edits ?? [edit]).flatMap(({ old_string: before, new_string: after = content }) => [
    everywhere ? "@@ wherever it occurs @@" : content === undefined ? "@@" : "@@ the whole file @@",
    ...marked("-", before),
    ...marked("+", after),
  ]);
  return [`--- ${path}`, `+++ ${path}`, ...hunks].join("\n");
}

/** What Claude Code's own "don't ask again" would grant, or else just this command or tool. */
function grantsOf({
  tool_name: toolName,
  tool_input,
  permission_suggestions = [],
}: PermissionRequest): PermissionUpdate[] {
  const rules = permission_suggestions.filter(({ type }) => type === "addRules");
  if (rules.length > 0) return rules;
  if (toolName !== "Bash") return permission_suggestions;
  // A star in a rule would match other commands too.
  const ruleContent = tool_input.command;
  return ruleContent?.includes("*")
    ? []
    : [{ type: "addRules", rules: [{ toolName, ruleContent }], behavior: "allow" }];
}

function describeGrant({ rules = [], mode, directories = [] }: PermissionUpdate): string[] {
  return [
    ...rules.map(({ toolName, ruleContent }) => (ruleContent ? `${toolName}(${ruleContent})` : toolName)),
    ...directories.map((folder) => `the folder ${folder}`),
    ...(mode ? [`the mode ${mode}`] : []),
  ];
}

export function describePermission(request: PermissionRequest): Question {
  const { tool_name: tool, tool_input: input, cwd: folder } = request;
  const grants = grantsOf(request).flatMap(describeGrant);
  const notes = [
    request.agent_id && "Asked by: a subagent",
    tool === "Bash" && input.dangerouslyDisableSandbox ? "Sandbox: off" : undefined,
    grants.length > 0 ? `Always allows: ${grants.join(", ")}` : undefined,
  ];
  const edits = ["Edit", "MultiEdit", "Write"].includes(tool);
  const what = edits ? diffOf(input) : (tool === "Bash" && input.command) || JSON.stringify(input, null, 2);
  const asked = permission({ tool, what, folder, notes, brief: edits ? input.file_path : undefined });
  return { ...asked, choices: asked.choices.filter((choice) => choice !== ALWAYS || grants.length > 0) };
}

/** The hook's decision, or nothing if the request is left to the pane. */
export async function decide(request: PermissionRequest, withdrawn: AbortSignal): Promise<object | undefined> {
  const { tool_name: tool, tool_input: input } = request;
  const hidden = request.agent_id !== undefined;
  const askOperator = (asked: Question): ReturnType<typeof ask> =>
    ask({ ...asked, hidden, checkScreen: !hidden }, withdrawn);

  if (tool === "AskUserQuestion") {
    const answers: Record<string, string> = {};
    for (const { question: text, options = [], multiSelect } of input.questions ?? []) {
      const decision = await askOperator(question(multiSelect ? `${text} (Name several as text.)` : text, options));
      if (!decision) return undefined;
      answers[text] = answerText(decision, options);
    }
    return { behavior: "allow", updatedInput: { ...input, answers } };
  }

  const isPlan = tool === "ExitPlanMode";
  const decision = await askOperator(isPlan ? plan(input.plan ?? "", request.cwd) : describePermission(request));
  if (!decision) return undefined;
  if (decision.choice === DENY.id) return { behavior: "deny", message: refusal(decision) };
  // Approving a plan does not approve its edits.
  const grants = isPlan
    ? [{ type: "setMode", mode: "default" }]
    : decision.choice === ALWAYS.id
      ? grantsOf(request)
      : [];
  // Any other destination is a file of the user's.
  const updatedPermissions = grants.map((grant) => ({ ...grant, destination: "session" }));
  // A plan's dialog ignores an answer that has no input.
  return { behavior: "allow", updatedPermissions, ...(isPlan && { updatedInput: {} }) };
}
