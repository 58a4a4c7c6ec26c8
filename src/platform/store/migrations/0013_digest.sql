CREATE TABLE "rigmesh"."item_tallies" (
	"first_at" bigint PRIMARY KEY NOT NULL,
	"last_at" bigint NOT NULL,
	"finished" integer NOT NULL,
	"failed" integer NOT NULL
);
