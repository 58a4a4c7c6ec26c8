CREATE TABLE "rigmesh"."schedules" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"rig" text COLLATE "C" NOT NULL,
	"timing" text NOT NULL,
	"paused" boolean NOT NULL,
	"due_at" bigint,
	"last_work" text COLLATE "C",
	"last_at" bigint,
	"last_outcome" text COLLATE "C",
	"skips" bigint NOT NULL
);
CREATE INDEX "schedules_by_rig" ON "rigmesh"."schedules" USING btree ("rig");
CREATE INDEX "schedules_due" ON "rigmesh"."schedules" USING btree ("due_at") WHERE due_at is not null;
