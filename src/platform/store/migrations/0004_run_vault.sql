CREATE TABLE "rigmesh"."run_vault" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"encrypted" text NOT NULL
);
-- Encrypted text does not compress.
ALTER TABLE "rigmesh"."run_vault" ALTER COLUMN "encrypted" SET STORAGE EXTERNAL;
ALTER TABLE "rigmesh"."run_steps" ADD COLUMN "wait_ms" bigint;
