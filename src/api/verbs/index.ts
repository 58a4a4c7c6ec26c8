// Every verb. These modules export only verbs, groups of verbs and types.
export * from "./backup.js";
export * from "./chatroom.js";
export * from "./hosts.js";
export * from "./inbox.js";
export * from "./mcp.js";
export * from "./messages.js";
export * from "./notify.js";
export * from "./outbox.js";
export * from "./pipelines.js";
export * from "./queue.js";
export * from "./rigs.js";
export * from "./runs.js";
export * from "./seats.js";
export * from "./state.js";
export * from "./stats.js";
export * from "./streams.js";
export * from "./usage.js";
