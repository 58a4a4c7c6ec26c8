CREATE SCHEMA "rigmesh";
--> statement-breakpoint
CREATE TABLE "rigmesh"."identity" (
	"singleton" boolean PRIMARY KEY NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"source" text COLLATE "C" NOT NULL,
	"private_key" text NOT NULL,
	"certificate" text NOT NULL,
	CONSTRAINT "identity_singleton" CHECK ("rigmesh"."identity"."singleton")
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."outbox" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"peer" text COLLATE "C" NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"subject" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL,
	"size" integer NOT NULL,
	"body" "bytea" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."peers" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"aliases" text NOT NULL,
	"url" text,
	"certificate" text NOT NULL,
	"token_pointer" text,
	"manage" boolean NOT NULL,
	"last_seen_at" bigint,
	"written_through" bigint
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."spent_keys" (
	"digest" text COLLATE "C" PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."chat_lines" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"rig" text COLLATE "C" NOT NULL,
	"at" bigint NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"sender" text COLLATE "C" NOT NULL,
	"body" text NOT NULL,
	"size" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."messages" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"seq" bigint NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"sender_seat" text COLLATE "C" NOT NULL,
	"sender_host" text COLLATE "C" NOT NULL,
	"seat" text COLLATE "C" NOT NULL,
	"host" text COLLATE "C" NOT NULL,
	"scope" text,
	"parts" integer,
	"body" text NOT NULL,
	"size" integer NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"stage" text COLLATE "C" NOT NULL,
	"reason" text,
	"failure" text,
	"chain" integer NOT NULL,
	"record_seq" bigint,
	"topic" text COLLATE "C",
	"merged" text,
	"sent_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."items" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seq" bigint NOT NULL,
	"host" text COLLATE "C" NOT NULL,
	"destination" text COLLATE "C" NOT NULL,
	"source_seat" text COLLATE "C" NOT NULL,
	"source_host" text COLLATE "C" NOT NULL,
	"urgency" smallint NOT NULL,
	"tier" text COLLATE "C",
	"tags" text NOT NULL,
	"summary" text,
	"body" text NOT NULL,
	"quiet" boolean NOT NULL,
	"chain" text NOT NULL,
	"task_id" text COLLATE "C",
	"result_schema" text,
	"expires_at" bigint,
	"created_at" bigint NOT NULL,
	"record_seq" bigint,
	"state" text COLLATE "C" NOT NULL,
	"claimed_by" text COLLATE "C",
	"claimed_at" bigint,
	"attempt" integer NOT NULL,
	"holder" text COLLATE "C",
	"lease_ms" integer,
	"due_at" bigint,
	"blocked_on" text,
	"handed_off_to" text COLLATE "C",
	"successor" text COLLATE "C",
	"closure_reason" text COLLATE "C",
	"closure_target" text,
	"result" text,
	"history" text NOT NULL,
	"size" integer NOT NULL,
	"updated_at" bigint NOT NULL,
	"closed_at" bigint
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."pipelines" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"file" text NOT NULL,
	"run" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."runs" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"seq" bigint NOT NULL,
	"name" text NOT NULL,
	"file" text NOT NULL,
	"priority" text COLLATE "C" NOT NULL,
	"source_seat" text COLLATE "C" NOT NULL,
	"source_host" text COLLATE "C" NOT NULL,
	"step_count" integer NOT NULL,
	"plan" text NOT NULL,
	"inputs" text NOT NULL,
	"sealed" boolean NOT NULL,
	"fingerprints" text NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"outputs" text,
	"error" text,
	"cursor" bigint NOT NULL,
	"started_at" bigint NOT NULL,
	"finished_at" bigint,
	"dismissed" boolean NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."run_logs" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"run" text COLLATE "C" NOT NULL,
	"step" text COLLATE "C" NOT NULL,
	"at" bigint NOT NULL,
	"level" text COLLATE "C" NOT NULL,
	"text" text NOT NULL,
	"size" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."run_steps" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"action" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"attempts" integer NOT NULL,
	"failures" integer NOT NULL,
	"round" integer NOT NULL,
	"debug" boolean NOT NULL,
	"launch_id" text COLLATE "C",
	"handle" text COLLATE "C",
	"config" text,
	"error" text,
	"version" integer,
	"size" integer NOT NULL,
	"started_at" bigint,
	"due_at" bigint,
	"finished_at" bigint
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."rigs" (
	"name" text COLLATE "C" PRIMARY KEY NOT NULL,
	"up" boolean NOT NULL,
	"cwd" text,
	"plan" text NOT NULL,
	"whole" boolean NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."state_records" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"task_id" text NOT NULL,
	"key" text NOT NULL,
	"version" integer NOT NULL,
	"at" bigint NOT NULL,
	"payload" text NOT NULL,
	"dependencies" text NOT NULL,
	"author" text COLLATE "C",
	"write_id" text COLLATE "C"
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."state_tasks" (
	"prefix" text COLLATE "C" PRIMARY KEY NOT NULL,
	"expires_at" bigint,
	"finished_at" bigint
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."archive" (
	"source" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"archived_at" bigint NOT NULL,
	"row" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."counter" (
	"singleton" boolean PRIMARY KEY NOT NULL,
	"next" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."events" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"at" bigint NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"subject" text COLLATE "C" NOT NULL,
	"data" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rigmesh"."worker_logs" (
	"seq" bigint PRIMARY KEY NOT NULL,
	"task" text COLLATE "C" NOT NULL,
	"item" text COLLATE "C" NOT NULL,
	"seat" text COLLATE "C" NOT NULL,
	"at" bigint NOT NULL,
	"text" text NOT NULL,
	"size" integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX "outbox_by_peer" ON "rigmesh"."outbox" USING btree ("peer","seq");--> statement-breakpoint
CREATE INDEX "chat_lines_by_id" ON "rigmesh"."chat_lines" USING btree ("id");--> statement-breakpoint
CREATE INDEX "chat_lines_by_rig" ON "rigmesh"."chat_lines" USING btree ("rig","seq");--> statement-breakpoint
CREATE INDEX "chat_lines_topics" ON "rigmesh"."chat_lines" USING btree ("rig","seq") WHERE kind = 'topic';--> statement-breakpoint
CREATE INDEX "chat_lines_by_time" ON "rigmesh"."chat_lines" USING btree ("at") WHERE kind = 'message';--> statement-breakpoint
CREATE INDEX "messages_by_seat" ON "rigmesh"."messages" USING btree ("seat","seq");--> statement-breakpoint
CREATE INDEX "messages_due" ON "rigmesh"."messages" USING btree ("seat","seq") WHERE stage in ('due', 'handing');--> statement-breakpoint
CREATE INDEX "messages_open" ON "rigmesh"."messages" USING btree ("seq") WHERE stage not in ('closed', 'unread');--> statement-breakpoint
CREATE INDEX "messages_for_operator" ON "rigmesh"."messages" USING btree ("stage","seq") WHERE stage in ('unread', 'parked');--> statement-breakpoint
CREATE INDEX "messages_by_topic" ON "rigmesh"."messages" USING btree ("seat") WHERE topic is not null and stage in ('due', 'unread');--> statement-breakpoint
CREATE INDEX "messages_closed" ON "rigmesh"."messages" USING btree ("updated_at") WHERE stage = 'closed';--> statement-breakpoint
CREATE INDEX "items_by_state" ON "rigmesh"."items" USING btree ("state","seq");--> statement-breakpoint
CREATE INDEX "items_by_destination" ON "rigmesh"."items" USING btree ("destination","state","urgency","seq");--> statement-breakpoint
CREATE INDEX "items_by_source" ON "rigmesh"."items" USING btree ("source_seat","state","seq");--> statement-breakpoint
CREATE INDEX "items_blocked" ON "rigmesh"."items" USING btree ("blocked_on") WHERE state = 'blocked';--> statement-breakpoint
CREATE INDEX "items_expiring" ON "rigmesh"."items" USING btree ("expires_at") WHERE state = 'pending' and expires_at is not null;--> statement-breakpoint
CREATE INDEX "items_closed" ON "rigmesh"."items" USING btree ("closed_at") WHERE closed_at is not null;--> statement-breakpoint
CREATE INDEX "runs_by_seq" ON "rigmesh"."runs" USING btree ("seq");--> statement-breakpoint
CREATE INDEX "runs_by_status" ON "rigmesh"."runs" USING btree ("status","seq");--> statement-breakpoint
CREATE INDEX "runs_in_inbox" ON "rigmesh"."runs" USING btree ("seq") WHERE status = 'failed' and not dismissed;--> statement-breakpoint
CREATE INDEX "runs_finished" ON "rigmesh"."runs" USING btree ("finished_at") WHERE finished_at is not null;--> statement-breakpoint
CREATE INDEX "run_logs_by_run" ON "rigmesh"."run_logs" USING btree ("run","seq");--> statement-breakpoint
CREATE INDEX "state_records_by_write" ON "rigmesh"."state_records" USING btree ("write_id") WHERE write_id is not null;--> statement-breakpoint
CREATE INDEX "state_tasks_expiring" ON "rigmesh"."state_tasks" USING btree ("expires_at") WHERE expires_at is not null;--> statement-breakpoint
CREATE INDEX "state_tasks_finished" ON "rigmesh"."state_tasks" USING btree ("finished_at") WHERE finished_at is not null;--> statement-breakpoint
CREATE INDEX "archive_lookup" ON "rigmesh"."archive" USING btree ("source","key");--> statement-breakpoint
CREATE INDEX "events_by_subject" ON "rigmesh"."events" USING btree ("subject","seq");--> statement-breakpoint
CREATE INDEX "events_rare" ON "rigmesh"."events" USING btree ("seq") WHERE split_part(kind, '.', 1) not in ('queue','message','step','state');--> statement-breakpoint
CREATE INDEX "worker_logs_by_task" ON "rigmesh"."worker_logs" USING btree ("task","seq");--> statement-breakpoint
CREATE INDEX "worker_logs_by_time" ON "rigmesh"."worker_logs" USING btree ("at");