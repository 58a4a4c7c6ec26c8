import { prepareShared } from "./shared.js";

// Tests that stop a server start one of their own.
export default () => prepareShared({ synced: false });
