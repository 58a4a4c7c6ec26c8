ALTER TABLE "rigmesh"."items" ADD COLUMN "hops" integer;
