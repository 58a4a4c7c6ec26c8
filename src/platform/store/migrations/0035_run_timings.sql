CREATE TABLE "rigmesh"."run_timings" (
	"first_at" bigint PRIMARY KEY NOT NULL,
	"last_at" bigint NOT NULL,
	"earliest_at" bigint NOT NULL,
	"keys" text NOT NULL,
	"totals" bytea NOT NULL
);
