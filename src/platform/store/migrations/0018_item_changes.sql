ALTER TABLE "rigmesh"."items" ADD COLUMN "change" text;
ALTER TABLE "rigmesh"."items" ADD COLUMN "answer_change" text;
