CREATE TABLE "rigmesh"."usage_items" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"first_day" bigint NOT NULL,
	"last_day" bigint NOT NULL,
	"input" double precision NOT NULL,
	"cache_read" double precision,
	"cache_write" double precision,
	"output" double precision NOT NULL,
	"nano_usd" double precision NOT NULL,
	"unknown" smallint NOT NULL
);
INSERT INTO "rigmesh"."usage_items"
SELECT "key", min("start"), max("start"), sum("input"), sum("cache_read"), sum("cache_write"), sum("output"), sum("nano_usd"), bit_or("unknown")
FROM "rigmesh"."usage_totals" WHERE "dimension" = 'item' AND "parent" = 0 GROUP BY "key";
CREATE INDEX "usage_items_by_cost" ON "rigmesh"."usage_items" USING btree ("nano_usd","output","id","first_day","last_day");
CREATE INDEX "usage_items_by_time" ON "rigmesh"."usage_items" USING btree ("last_day");
