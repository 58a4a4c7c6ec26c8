CREATE INDEX "archive_by_age" ON "rigmesh"."archive" USING btree ("source","archived_at");
