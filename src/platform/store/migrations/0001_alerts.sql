CREATE TABLE "rigmesh"."alerts" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seq" bigint NOT NULL,
	"code" text COLLATE "C" NOT NULL,
	"subject" text COLLATE "C" NOT NULL,
	"occurrence" text COLLATE "C" NOT NULL,
	"severity" smallint NOT NULL,
	"since" bigint NOT NULL,
	"summary" text NOT NULL,
	"detail" text NOT NULL,
	"choices" text NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"sender" text COLLATE "C" NOT NULL,
	"body" text,
	"action" text,
	"size" integer NOT NULL
);
CREATE INDEX "alerts_in_order" ON "rigmesh"."alerts" USING btree ("severity", "since", "seq");
