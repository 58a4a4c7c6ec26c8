ALTER TABLE "rigmesh"."items" ADD COLUMN "turn" text;
ALTER TABLE "rigmesh"."items" ADD COLUMN "wake_at" bigint;
CREATE INDEX "items_waking" ON "rigmesh"."items" USING btree ("wake_at") WHERE wake_at is not null;
CREATE TABLE "rigmesh"."item_waits" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"item" text COLLATE "C" NOT NULL,
	"host" text COLLATE "C" NOT NULL,
	"source_host" text COLLATE "C" NOT NULL,
	"awaited" text COLLATE "C" NOT NULL,
	"failure" text
);
CREATE INDEX "item_waits_by_item" ON "rigmesh"."item_waits" USING btree ("item");
CREATE INDEX "item_waits_by_awaited" ON "rigmesh"."item_waits" USING btree ("awaited");
