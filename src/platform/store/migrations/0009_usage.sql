CREATE TABLE "rigmesh"."usage_responses" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"at" bigint NOT NULL,
	"hour" bigint NOT NULL,
	"midnight" bigint NOT NULL,
	"seat" text COLLATE "C" NOT NULL,
	"rig" text COLLATE "C" NOT NULL,
	"item" text COLLATE "C" NOT NULL,
	"model" text COLLATE "C" NOT NULL,
	"day" text COLLATE "C" NOT NULL,
	"input" double precision NOT NULL,
	"cache_read" double precision,
	"cache_write" double precision,
	"output" double precision NOT NULL,
	"nano_usd" double precision NOT NULL,
	"unknown" smallint NOT NULL
);
CREATE INDEX "usage_responses_by_time" ON "rigmesh"."usage_responses" USING btree ("at");
CREATE TABLE "rigmesh"."usage_totals" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"dimension" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"parent" bigint NOT NULL,
	"start" bigint NOT NULL,
	"input" double precision NOT NULL,
	"cache_read" double precision,
	"cache_write" double precision,
	"output" double precision NOT NULL,
	"nano_usd" double precision NOT NULL,
	"unknown" smallint NOT NULL
);
CREATE INDEX "usage_totals_by_time" ON "rigmesh"."usage_totals" USING btree ("dimension","parent","start");
CREATE TABLE "rigmesh"."usage_cursors" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seat" text COLLATE "C" NOT NULL,
	"cursor" text NOT NULL
);
CREATE INDEX "usage_cursors_by_seat" ON "rigmesh"."usage_cursors" USING btree ("seat");
CREATE TABLE "rigmesh"."budget_answers" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"raised_to" double precision,
	"quiet_until" bigint NOT NULL
);
