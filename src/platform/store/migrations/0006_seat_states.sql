CREATE TABLE "rigmesh"."seat_states" (
	"seat" text COLLATE "C" PRIMARY KEY NOT NULL,
	"state" text COLLATE "C" NOT NULL,
	"since" bigint NOT NULL,
	"launch_id" text COLLATE "C" NOT NULL,
	"prompt_id" text COLLATE "C" NOT NULL
);
CREATE INDEX "items_due" ON "rigmesh"."items" USING btree ("due_at") WHERE state = 'in-progress' and due_at is not null;
-- The alert guard.tripped takes the place of these notices.
UPDATE "rigmesh"."messages" SET stage = 'closed' WHERE stage in ('unread', 'parked') and stage = 'unread' and topic like 'guard:%';
