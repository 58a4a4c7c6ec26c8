ALTER TABLE "rigmesh"."peers" ADD COLUMN "other_urls" text, ADD COLUMN "introduced_by" text COLLATE "C";
CREATE TABLE "rigmesh"."removed_hosts" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"fingerprint" text
);
INSERT INTO "rigmesh"."removed_hosts" ("id") SELECT DISTINCT "subject" FROM "rigmesh"."events"
	WHERE split_part(kind, '.', 1) not in ('queue','message','step','state') AND "kind" = 'host.removed'
	AND "subject" NOT IN (SELECT "id" FROM "rigmesh"."peers");
