CREATE TABLE "rigmesh"."attachments" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"owner" text COLLATE "C" NOT NULL,
	"sha256" text COLLATE "C" NOT NULL,
	"name" text NOT NULL,
	"from_host" text COLLATE "C" NOT NULL,
	"to_host" text COLLATE "C" NOT NULL,
	"to_seat" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL
);
CREATE INDEX "attachments_by_sha256" ON "rigmesh"."attachments" USING btree ("sha256");
CREATE TABLE "rigmesh"."transfers" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"owner" text COLLATE "C" NOT NULL,
	"seq" bigint NOT NULL,
	"files" text NOT NULL,
	"from_host" text COLLATE "C" NOT NULL,
	"from_seat" text COLLATE "C" NOT NULL,
	"to_host" text COLLATE "C" NOT NULL,
	"to_seat" text COLLATE "C" NOT NULL,
	"deferred" text
);
CREATE INDEX "transfers_by_sender" ON "rigmesh"."transfers" USING btree ("to_seat","from_seat","from_host","to_host","seq");
