CREATE TABLE "rigmesh"."merges" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seq" bigint NOT NULL,
	"rig" text COLLATE "C" NOT NULL,
	"entry" text NOT NULL,
	"from_host" text COLLATE "C" NOT NULL,
	"candidate" text,
	"finished_at" bigint
);
CREATE INDEX "merges_open" ON "rigmesh"."merges" USING btree ("seq") WHERE finished_at is null;
CREATE INDEX "merges_finished" ON "rigmesh"."merges" USING btree ("finished_at") WHERE finished_at is not null;
