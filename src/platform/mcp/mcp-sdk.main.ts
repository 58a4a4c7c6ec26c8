// A bundle of its own, which `sdk.ts` loads for the first call: even unused, its source would cost the node time and memory.
export {
  Client,
  deserializeMessage,
  LOG_LEVEL_META_KEY,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SERVER_INFO_META_KEY,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
