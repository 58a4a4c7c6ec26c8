CREATE TABLE "rigmesh"."commit_refs" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"repository" text NOT NULL,
	"ref" text COLLATE "C" NOT NULL,
	"commit" text COLLATE "C" NOT NULL,
	"item" text COLLATE "C",
	"from_host" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL
);
CREATE INDEX "commit_refs_by_commit" ON "rigmesh"."commit_refs" USING btree ("commit");
CREATE TABLE "rigmesh"."commit_uses" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"commit" text COLLATE "C" NOT NULL,
	"item" text COLLATE "C",
	"to_host" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL
);
CREATE INDEX "commit_uses_by_commit" ON "rigmesh"."commit_uses" USING btree ("commit");
