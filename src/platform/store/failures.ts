import { RigError } from "../../api/errors.js";

/** The codes of Node, OpenSSL and the driver. */
export const TLS_FAILURE = /CERT|SSL|TLS|UNABLE_TO_(GET|VERIFY)|CHANNEL_BINDING/;

const RESTORE =
  "Restore your newest backup with `rig backup restore FILE`: a damaged embedded database is set aside, and on a server you need an empty one in OPENRIG_DATABASE_URL. With no backup, begin again in a new OPENRIG_HOME.";

interface Cause {
  /** Matches the error's code or SQLSTATE. */
  code?: RegExp;
  /** Matches its text, for the embedded database and for poolers, whose codes say little. */
  text?: RegExp;
  what: string;
  hint: string;
}

/** The first that matches wins. */
const CAUSES: Cause[] = [
  {
    code: TLS_FAILURE,
    text: /no encryption|SSL off|SSL required|connection is insecure/i,
    what: "The node and the database server do not agree on TLS",
    hint: "Set sslmode in OPENRIG_DATABASE_URL to what the server offers (disable, require or verify-full), and check its pg_hba.conf. For a private CA, start the node with NODE_EXTRA_CA_CERTS=FILE.",
  },
  {
    code: /^(28...|SASL_.*|AUTH.*)$/,
    text: /authentication failed|no such user/i,
    what: "The database server refused the login",
    hint: "Check the user and the percent-encoded password in OPENRIG_DATABASE_URL, and that pg_hba.conf lets them in.",
  },
  {
    code: /^3D000$/,
    text: /no such database/i,
    what: "The database does not exist",
    hint: "Create it with `createdb -E UTF8 -T template0 NAME`, or correct its name in OPENRIG_DATABASE_URL.",
  },
  {
    code: /^53300$/,
    text: /no more connections allowed/i,
    what: "The database server takes no more connections",
    hint: "A node needs four. Close others, or raise max_connections or the limit of the user or database.",
  },
  {
    code: /^25006$/,
    what: "The database is read-only",
    hint: "Point OPENRIG_DATABASE_URL at the primary, promote this standby, or turn default_transaction_read_only off.",
  },
  {
    code: /^(EIO|EROFS)$/,
    text: /i\/o error|input\/output error|read-only file system/i,
    what: "The database's disk is failing",
    hint: "Check the disk and how it is mounted (`dmesg`). If it is lost, run `rig backup restore FILE` on a sound one.",
  },
  {
    code: /^(EACCES|EPERM)$/,
    text: /: (permission denied|operation not permitted)|EACCES/i,
    what: "The database's files cannot be used by the user that runs it",
    hint: "Give them back to that user, as with `sudo chown -R $USER ~/.rigmesh`.",
  },
  {
    code: /^42501$/,
    what: "The database's user lacks a privilege",
    hint: "Make that user the owner of the database (ALTER DATABASE name OWNER TO user) and of its schema rigmesh.",
  },
  {
    code: /^53200$/,
    text: /out of memory|could not allocate memory|allocation failed/i,
    what: "The database ran out of memory",
    hint: "Free some memory, or raise the limit that it runs under.",
  },
  {
    code: /^(XX001|XX002|58P01)$/,
    text: /could not (access status of transaction|read blocks?)|missing chunk number|cache lookup failed/,
    what: "The database is damaged",
    hint: RESTORE,
  },
  {
    code: /^(22|23|42)...$/,
    what: "The database's tables are not as rigmesh left them",
    hint: RESTORE,
  },
  {
    code: /^(QUERY_TIMEOUT|CONNECT_TIMEOUT|55P03)$/,
    what: "The database server does not answer",
    hint: "Check that it is not frozen, overloaded or behind a firewall, and that nothing else locks the schema rigmesh. The node tries again by itself.",
  },
];

const UNREACHABLE: Cause = {
  what: "The node cannot reach its database",
  hint: "Check that it is running, then try again. `rig doctor` shows which one is in use.",
};

/** PostgreSQL has a code only for the first of these. */
const NO_ROOM = /no space left on device|quota exceeded|file too large/i;

/** Names the cause of a failure of the whole database, and the way out. */
export function describeFailure(code: string, text: string): RigError {
  if (code === "53100" || code === "ENOSPC" || NO_ROOM.test(text)) {
    return new RigError("disk_full", "The database's disk is full.", "Free some space, then try again.", {
      disk: "database",
    });
  }
  const { what, hint } = CAUSES.find((cause) => cause.code?.test(code) || cause.text?.test(text)) ?? UNREACHABLE;
  return new RigError("database_unavailable", `${what} (${text || code}).`, hint);
}

/** A full or failing disk, or a lack of rights or of memory, is still named as such if `why` shows it. */
export function damagedDatabase(why: string): RigError {
  return describeFailure("XX001", why);
}
