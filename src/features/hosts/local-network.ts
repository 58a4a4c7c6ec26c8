/** What to do about a connection that failed with `error`, if macOS may have blocked it. It gives no other sign. */
export function localNetworkHint(error: string, platform: NodeJS.Platform = process.platform): string | undefined {
  if (platform !== "darwin" || !error.includes("EHOSTUNREACH")) return undefined;
  return (
    "If that host is up, macOS's Local Network Privacy blocks this node, as it may one that launchd started. " +
    "Allow node in System Settings > Privacy & Security > Local Network, or link from the other host."
  );
}
