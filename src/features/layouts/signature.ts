import { sign, verify } from "node:crypto";
import { Roster } from "../../api/gen/rigmesh/v1/layouts.js";
import { encode } from "../../api/rpc.js";
import type { StoredLayout } from "./layout.js";

function signedBytes({ name, id, roster }: StoredLayout): Buffer {
  return Buffer.concat([Buffer.from(`rigmesh roster\0${name}\0${id}\0`), encode(Roster, { ...roster, signature: "" })]);
}

export function signed(layout: StoredLayout, privateKey: string): StoredLayout {
  const signature = sign("sha256", signedBytes(layout), privateKey).toString("base64");
  return { ...layout, roster: { ...layout.roster, signature } };
}

export function isSignedBy(layout: StoredLayout, certificate: string): boolean {
  return verify("sha256", signedBytes(layout), certificate, Buffer.from(layout.roster.signature, "base64"));
}
