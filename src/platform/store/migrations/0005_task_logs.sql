CREATE TABLE "rigmesh"."task_logs" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"task" text COLLATE "C" NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"source" text COLLATE "C" NOT NULL,
	"at" bigint NOT NULL,
	"level" text COLLATE "C" NOT NULL,
	"text" text NOT NULL,
	"size" integer NOT NULL
);
-- Both tables took `seq` from the host's one counter, so no two rows share one.
INSERT INTO "rigmesh"."task_logs"
	SELECT "seq", "run", 'step', "step", "at", "level", "text", "size" FROM "rigmesh"."run_logs"
	UNION ALL SELECT "seq", "task", 'worker', "seat", "at", 'info', "text", "size" FROM "rigmesh"."worker_logs";
DROP TABLE "rigmesh"."run_logs", "rigmesh"."worker_logs";
CREATE INDEX "task_logs_by_task" ON "rigmesh"."task_logs" USING btree ("task", "kind", "seq");
CREATE INDEX "task_logs_of_workers" ON "rigmesh"."task_logs" USING btree ("at") WHERE kind = 'worker';
