import { expect, test } from "vitest";
import { Empty } from "../../src/api/gen/rigmesh/v1/common.js";
import { IntroduceRequest } from "../../src/api/gen/rigmesh/v1/hosts.js";
import { decode, encode, pathOf } from "../../src/api/rpc.js";
import { HostRpc } from "../../src/api/services.js";
import { acceptIntroduction, introduce } from "../../src/features/hosts/introductions.js";
import { side } from "./support.js";

/** It takes introductions from any peer. That the router asks for `manage` is shown in joining.netns.test.ts. */
async function guest(id, home) {
  const made = await side(id, async ({ path, request }, _abort, peer) => {
    if (path === pathOf(HostRpc.introduce))
      await acceptIntroduction(made.mesh, peer.id, decode(IntroduceRequest, request));
    return encode(Empty, {});
  });
  await made.learn(home, null);
  await home.learn(made, made.proxy.url);
  await home.link(id).waitUntilUp(30_000);
  return made;
}

test("an introduction links two hosts with no trust, and never replaces a key or undoes a removal", async () => {
  const [home, stranger] = await Promise.all([side("home"), side("c")]);
  const [a, b] = await Promise.all([guest("a", home), guest("b", home)]);
  const all = ["home", "a", "b"];
  await introduce(home.mesh, "a", all, { checkOnly: true });
  expect(a.mesh.registry.get("b")).toBeUndefined();
  for (const to of ["a", "b", "a"]) await introduce(home.mesh, to, all);
  await expect.poll(() => a.link("b").isDirect).toBe(true);
  expect(a.link("b").peer).toMatchObject({ manage: false, introducedBy: "home", url: b.proxy.url });

  const card = (id, { mesh }) => ({ id, certificate: mesh.self.certificate, urls: [] });
  const refusal = (...hosts) => acceptIntroduction(a.mesh, "home", { hosts }).catch(({ code }) => code);
  expect(await refusal(card("b", stranger))).toBe("host_key_changed");
  expect(await refusal(card("c", stranger), card("d", b))).toBe("host_id_taken");
  expect(await refusal(card("c", stranger), card("d", stranger))).toBe("invalid_argument");
  await a.mesh.membership.remove("b", false);
  for (const again of [card("b", b), card("renamed", b), card("b", stranger)])
    expect(await refusal(again)).toBe("remote_denied");
  expect(a.mesh.registry.all().map(({ id }) => id)).toEqual(["home"]);
});
