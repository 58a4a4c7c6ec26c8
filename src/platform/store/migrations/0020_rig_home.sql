ALTER TABLE "rigmesh"."chat_lines" ADD COLUMN "cursor" bigint;
UPDATE "rigmesh"."chat_lines" SET "cursor" = "seq";
ALTER TABLE "rigmesh"."chat_lines" ALTER COLUMN "cursor" SET NOT NULL;
DROP INDEX "rigmesh"."chat_lines_by_rig";
CREATE INDEX "chat_lines_by_rig" ON "rigmesh"."chat_lines" USING btree ("rig","cursor");
CREATE TABLE "rigmesh"."usage_shares" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"owner" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"host" text COLLATE "C" NOT NULL,
	"since" bigint NOT NULL,
	"tokens" double precision NOT NULL,
	"nano_usd" double precision NOT NULL,
	"updated_at" bigint NOT NULL
);
CREATE INDEX "usage_shares_by_owner" ON "rigmesh"."usage_shares" USING btree ("owner");
