CREATE TABLE "rigmesh"."notifiers" (
	"name" text COLLATE "C" PRIMARY KEY NOT NULL,
	"format" text COLLATE "C" NOT NULL,
	"target" text NOT NULL,
	"codes" text NOT NULL,
	"after_ms" bigint NOT NULL,
	"answers" boolean NOT NULL,
	"failures" integer NOT NULL,
	"problem" text,
	"retry_at" bigint,
	"last_sent_at" bigint,
	"last_tap" text
);
CREATE TABLE "rigmesh"."notifications" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"notifier" text COLLATE "C" NOT NULL,
	"host" text COLLATE "C" NOT NULL,
	"alert_id" text COLLATE "C" NOT NULL,
	"alert" text,
	"answerable" boolean NOT NULL,
	"read_at" bigint NOT NULL,
	"due_at" bigint NOT NULL,
	"failures" integer NOT NULL,
	"sent_at" bigint,
	"tapped" text NOT NULL,
	"tap" text
);
CREATE INDEX "notifications_waiting" ON "rigmesh"."notifications" USING btree ("notifier", "due_at") WHERE sent_at is null;
CREATE INDEX "notifications_sent" ON "rigmesh"."notifications" USING btree ("notifier", "sent_at") WHERE sent_at is not null;
CREATE INDEX "notifications_tapped" ON "rigmesh"."notifications" USING btree ("notifier", "host") WHERE tap is not null;
