CREATE INDEX "messages_away" ON "rigmesh"."messages" USING btree ("host","seq") WHERE stage = 'away';
--> statement-breakpoint
CREATE INDEX "item_waits_shared" ON "rigmesh"."item_waits" USING btree ("source_host") WHERE host <> source_host;
