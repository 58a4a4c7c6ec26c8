import { runCached } from "../base/run-cached.js";
import { tuneV8 } from "./v8-flags.js";

// First, because V8 takes a code cache only under the flags with which it was made.
tuneV8();
runCached("daemon");
