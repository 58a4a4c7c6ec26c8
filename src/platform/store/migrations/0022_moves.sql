ALTER TABLE "rigmesh"."messages" ADD COLUMN "forwarded" text;
CREATE TABLE "rigmesh"."moves" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"move" text NOT NULL
);
