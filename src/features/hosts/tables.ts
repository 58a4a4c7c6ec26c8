import { sql } from "drizzle-orm";
import { boolean, check, index, integer, text } from "drizzle-orm/pg-core";
import { bytes, int53, name, payload, schema } from "../../platform/store/columns.js";

/** The primary key can only be `true`, so the table holds one row at most. */
export const identity = schema.table(
  "identity",
  {
    singleton: boolean("singleton").primaryKey(),
    id: name("id").notNull(),
    source: name<"named" | "generated">("source").notNull(),
    privateKey: text("private_key").notNull(),
    certificate: text("certificate").notNull(),
    /** Of the node's latest starts, newest first. */
    bootIds: payload<string[]>("boot_ids"),
    /** Rows with a lower `seq` came from the backup that was last restored. */
    restoredAtSeq: int53("restored_at_seq"),
  },
  (table) => [check("identity_singleton", sql`${table.singleton}`)],
);

export const peers = schema.table("peers", {
  id: name("id").primaryKey(),
  aliases: payload<string[]>("aliases").notNull(),
  /** Null for a peer that we cannot dial: it dials us. */
  url: text("url"),
  /** Tried when `url` does not answer. */
  otherUrls: payload<string[]>("other_urls"),
  /** Null once an operator has linked it. */
  introducedBy: name("introduced_by"),
  certificate: text("certificate").notNull(),
  /** Where `rig host add` found the token, as `env:NAME` or `file:PATH`. */
  tokenPointer: payload<string>("token_pointer"),
  manage: boolean("manage").notNull(),
  lastSeenAt: int53("last_seen_at"),
  /** No outbox record above this `seq` was ever written to the link. Null while the link is up. */
  writtenThrough: int53("written_through"),
  /** Of the node that last linked as this host. */
  bootId: payload<string>("boot_id"),
  /** Of other nodes with its key, newest first. */
  refusedBootIds: payload<string[]>("refused_boot_ids"),
});

/** Hosts that `rig host rm` removed, which no introduction may bring back. */
export const removedHosts = schema.table("removed_hosts", {
  id: name("id").primaryKey(),
  fingerprint: text("fingerprint"),
});

/** Digests of pairing keys that a removed peer may know. */
export const spentKeys = schema.table("spent_keys", {
  digest: name("digest").primaryKey(),
});

/** Records that their peer has not yet acknowledged. */
export const outbox = schema.table(
  "outbox",
  {
    seq: int53("seq").primaryKey(),
    peer: name("peer").notNull(),
    kind: name("kind").notNull(),
    /** What the record is about, in the terms of its kind. */
    subject: name("subject").notNull(),
    createdAt: int53("created_at").notNull(),
    size: integer("size").notNull(),
    body: bytes("body").notNull(),
  },
  (table) => [index("outbox_by_peer").on(table.peer, table.seq)],
);
