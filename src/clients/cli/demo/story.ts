import { isGitRecent, versionOf } from "../versions.js";
import { showExchange, showLink } from "./exchange.js";
import type { Narrator } from "./narrator.js";
import { showNight } from "./night.js";
import type { ThrowawayHost } from "./throwaway-host.js";

export async function tellStory(story: Narrator, laptop: ThrowawayHost, server: ThrowawayHost): Promise<void> {
  await showLink(story, laptop, server);
  await showExchange(story, laptop, server);
  if (isGitRecent(await versionOf("git", "--version"))) await showNight(story, laptop, server);
  else story.heading("The rest, in which a team lands a change overnight, needs git 2.38 or later.");
}
