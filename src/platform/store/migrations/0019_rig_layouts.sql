CREATE TABLE "rigmesh"."rig_layouts" (
	"name" text COLLATE "C" PRIMARY KEY NOT NULL,
	"layout" text NOT NULL,
	"source" text COLLATE "C" NOT NULL
);
