CREATE TABLE "rigmesh"."moved_seats" (
	"host" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seats" text NOT NULL
);
