CREATE TABLE "rigmesh"."supervised_seats" (
	"seat" text COLLATE "C" PRIMARY KEY NOT NULL,
	"record" text NOT NULL
);
CREATE TABLE "rigmesh"."pool_offers" (
	"pool" text COLLATE "C" PRIMARY KEY NOT NULL,
	"offers" text NOT NULL
);
CREATE TABLE "rigmesh"."account_limits" (
	"account" text COLLATE "C" PRIMARY KEY NOT NULL,
	"since" bigint NOT NULL,
	"until" bigint,
	"changed_at" bigint NOT NULL
);
