ALTER TABLE "rigmesh"."messages" ADD COLUMN "files" text;
ALTER TABLE "rigmesh"."items" ADD COLUMN "files" text, ADD COLUMN "answer_files" text, ADD COLUMN "fetching" boolean;
