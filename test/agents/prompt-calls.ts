const QUESTIONS = [
  ["Which region?", "Europe", "Asia"],
  ["Which name?", "Short", "Long"],
].map(([question, ...labels], index) => ({
  header: `Part ${index}`,
  question,
  options: labels.map((label) => ({ label, description: "One way" })),
}));

/** How a model makes each CLI ask something. Pi has neither edits that ask, nor subagents, nor plans. */
export const ASKING = {
  "claude-code": {
    dialog: /Do you want to proceed/,
    edit: (file_path, line) => ({ tool: "Write", input: { file_path, content: line } }),
    subagent: (prompt) => ({ tool: "Agent", input: { description: "Help", prompt, subagent_type: "general-purpose" } }),
    questions: {
      tool: "AskUserQuestion",
      input: { questions: QUESTIONS.map((one) => ({ ...one, multiSelect: false })) },
    },
    planMode: "/plan",
    plan: (content) => [
      ({ body }) => {
        const [file_path] = /\/[\w/.-]+\/\.claude\/plans\/[\w-]+\.md/.exec(JSON.stringify(body));
        return { tool: "Write", input: { file_path, content } };
      },
      ({ tools }) => {
        // It is announced in the conversation, and not among the request's tools.
        tools.push({ name: "ExitPlanMode" });
        return { tool: "ExitPlanMode", input: {} };
      },
    ],
    approved: "approved your plan",
  },

  codex: {
    dialog: /Would you like to run/,
    edit: (path, line) => ({
      tool: "exec_command",
      input: { cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch\nEND` },
    }),
    subagent: (message) => ({ tool: "spawn_agent", input: { message } }),
    questions: {
      tool: "request_user_input",
      input: { questions: QUESTIONS.map((one, at) => ({ ...one, id: `q${at}` })) },
    },
    planMode: "/plan",
    plan: (text) => [() => ({ text: `<proposed_plan>\n${text}\n</proposed_plan>` })],
    approved: "Implement the plan",
  },

  pi: {
    dialog: /Run this\?/,
    install: (host) =>
      host.write(
        ".pi/agent/extensions/interview.js",
        `export default (pi) => pi.registerTool({
          name: "interview", label: "Interview", description: "Asks the user", parameters: { type: "object", properties: {} },
          async execute(_id, _input, _signal, _update, { ui }) {
            const answers = [await ui.select("Which region?", ["Europe", "Asia"]), await ui.input("Which name?")];
            return { content: [{ type: "text", text: answers.join() }] };
          },
        });`,
      ),
    questions: { tool: "interview", input: {} },
  },
};
