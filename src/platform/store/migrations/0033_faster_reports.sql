CREATE TABLE "rigmesh"."item_timings" (
	"first_at" bigint PRIMARY KEY NOT NULL,
	"last_at" bigint NOT NULL,
	"destinations" text NOT NULL,
	"totals" bytea NOT NULL
);
--> statement-breakpoint
CREATE INDEX "events_uncommon" ON "rigmesh"."events" USING btree ("seq") WHERE kind not in ('queue.created','queue.in-progress','queue.done','message.queued','message.delivered','state.put','step.started','step.succeeded');
