ALTER TABLE "rigmesh"."identity" ADD COLUMN "boot_ids" text, ADD COLUMN "restored_at_seq" bigint;
ALTER TABLE "rigmesh"."peers" ADD COLUMN "boot_id" text, ADD COLUMN "refused_boot_ids" text;
ALTER TABLE "rigmesh"."items" ADD COLUMN "cancel_requested_at" bigint;
UPDATE "rigmesh"."items" SET "cancel_requested_at" = "outbox"."created_at" FROM "rigmesh"."outbox"
	WHERE "outbox"."kind" = 'item.recall' AND "outbox"."subject" = "items"."id" AND "items"."closed_at" IS NULL;
CREATE INDEX "items_shared" ON "rigmesh"."items" USING btree ("host", "source_host", "seq") WHERE closed_at is null and host <> source_host;
