// Trades the token in the link's fragment for a cookie, and leaves it in neither the address bar nor the tab's history.
import type { Refusal } from "../protocol.js";

async function signIn(): Promise<void> {
  const body = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  const refusal: Refusal | undefined = await fetch("sign-in", { method: "POST", body })
    .then((response) => (response.ok ? undefined : response.json()))
    .catch(() => ({
      message: "The dashboard did not answer.",
      hint: "Check that `rig ui` is running, and open the link again.",
    }));
  if (refusal) document.querySelector("p")?.replaceChildren(`${refusal.message} ${refusal.hint}`);
  else location.replace("./");
}

addEventListener("hashchange", signIn);
void signIn();
