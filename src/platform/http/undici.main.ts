// A bundle of its own, loaded for the first request: even unused, its source would cost the node time and memory.
export { Pool, ProxyAgent } from "undici";
