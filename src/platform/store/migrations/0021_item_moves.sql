ALTER TABLE "rigmesh"."items" ADD COLUMN "follower" text COLLATE "C";
CREATE INDEX "items_moved" ON "rigmesh"."items" USING btree ("seq") WHERE closed_at is null and follower is not null;
