/*
 * backlog.c
 *		How much a stream has yet to read, and how much its topic keeps for that.
 *
 * A send counts nothing for each stream, so the figures come from reading the log.  Of a long
 * backlog we read the start, and then samples that are spread evenly over the rest.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "storage/cache.h"
#include "storage/position.h"
#include "storage/published_read.h"
#include "stream/backlog.h"
#include "stream/select.h"

#define MAX_ROWS_COUNTED 20000
#define NUM_SAMPLES 16
#define MIN_ROWS_IN_SAMPLE 8

typedef struct Measure
{
	Selector selector;	  /* of a stream */
	LogPosition released; /* of a topic */
	int64 last_number;	  /* that the read is to count */
	double messages;
	double bytes;
	TimestampTz oldest_at;
} Measure;

/* A LogVisitor. */
static LogVerdict
count_for_stream(LogReader *reader, LogRow *row)
{
	Measure *measure = reader->state;
	ListCell *cell;
	List *copies;

	if (row->message.sequence_number > measure->last_number)
		return LOG_PASS_AND_STOP;
	copies = sbmsg_selector_copies(&measure->selector, row, reader->copies_done);
	foreach(cell, copies)
	{
		const StreamCopy *copy = lfirst(cell);

		if (copy->failure != NULL)
			continue;
		measure->messages++;
		measure->bytes += copy->message.size;
		measure->oldest_at = Min(measure->oldest_at, copy->message.enqueued_at);
	}
	return LOG_PASS;
}

/* A LogVisitor.  It counts what the quota does, but for rows that only await the worker. */
static LogVerdict
count_for_topic(LogReader *reader, LogRow *row)
{
	Measure *measure = reader->state;
	const Message *message = &row->message;

	if (message->sequence_number > measure->last_number)
		return LOG_PASS_AND_STOP;
	if (row->is_for_streams && message->expires_at > reader->store->now &&
		sbmsg_log_position_is_before(&measure->released, message->sequence_number, row->sender))
		measure->bytes += message->size;
	return LOG_PASS;
}

/* Adds an estimate of the rows between two numbers, from the first so many of them. */
static void
add_sample(LogReader reader, int64 first, int64 last, int rows)
{
	Measure *measure = reader.state;
	Measure before = *measure;

	reader.position = sbmsg_log_position_copy(&reader.position);
	sbmsg_log_position_skip_to(&reader.position, first);
	reader.budget = rows;
	measure->last_number = last;
	if (sbmsg_log_read(&reader) == LOG_OUT_OF_BUDGET && reader.resume_at <= last)
	{
		double scale = (double) (last + 1 - first) / Max(reader.resume_at - first, 1);

		measure->messages = before.messages + (measure->messages - before.messages) * scale;
		measure->bytes = before.bytes + (measure->bytes - before.bytes) * scale;
	}
}

/* Returns true if the figures are exact. */
static bool
measure_log(LogReader *reader, int64 *row_budget)
{
	int rows = (int) Max(Min(*row_budget, MAX_ROWS_COUNTED), NUM_SAMPLES * MIN_ROWS_IN_SAMPLE);
	int64 first;
	int64 span;
	bool is_exact;

	reader->budget = rows;
	is_exact = sbmsg_log_read(reader) != LOG_OUT_OF_BUDGET;
	*row_budget -= rows - reader->budget;
	if (is_exact)
		return true;

	first = reader->resume_at;
	span = sbmsg_log_last_number(reader->store, reader->topic, first) + 1 - first;
	for (int i = 0; i < NUM_SAMPLES && span > 0; i++)
		add_sample(*reader, first + span * i / NUM_SAMPLES,
				   first + span * (i + 1) / NUM_SAMPLES - 1, rows / NUM_SAMPLES);
	*row_budget -= rows;
	return false;
}

/* Fills in the reader's position and visitor.  Returns false if there is nothing to measure. */
static bool
begin_measure(LogReader *reader, const Entity *entity)
{
	Store *store = reader->store;
	Measure *measure = reader->state;
	EntityId topic = entity->root;
	PositionRow row;

	if (entity->is_stream)
	{
		reader->visit = count_for_stream;
		if (!sbmsg_position_read(store, topic, SUBSCRIPTION_READER(entity->id), GetActiveSnapshot(),
								 &row))
			return false;
		reader->position = row.position;
		return sbmsg_selector_init(&measure->selector, store, entity);
	}
	reader->visit = count_for_topic;
	reader->position = sbmsg_position_slowest(
		store, topic, sbmsg_position_list(store, topic, GetActiveSnapshot()));
	if (reader->position.next == PG_INT64_MAX)
		return false;
	sbmsg_position_read(store, topic, RELEASING_READER(topic), GetActiveSnapshot(), &row);
	measure->released = row.position;
	sbmsg_log_position_skip_to(&reader->position, sbmsg_log_position_lowest(&row.position));
	return true;
}

/*
 * Adds to a stream's figures the messages that it has yet to read, and to a topic's the bytes that
 * it keeps for its streams.  The rows that it reads are taken from the budget.
 */
void
sbmsg_stream_add_backlog(Store *store, const Entity *entity, Stats *stats, int64 *row_budget)
{
	Measure measure = {.last_number = PG_INT64_MAX, .oldest_at = NEVER};
	LogReader reader = {store, entity->root, .state = &measure};

	if (!entity->is_stream && entity->kind != KIND_TOPIC)
		return;
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	if (begin_measure(&reader, entity))
		stats->is_exact &= measure_log(&reader, row_budget);
	PopActiveSnapshot();
	stats->counts[GAUGE_ACTIVE] += (int64) measure.messages;
	stats->counts[GAUGE_BYTES] += (int64) measure.bytes;
	stats->oldest_at = Min(stats->oldest_at, measure.oldest_at);
}

/* Returns the stream of a topic that is furthest behind, or NULL if the topic has none. */
const Entity *
sbmsg_stream_slowest(Store *store, const Entity *topic)
{
	const Entity *slowest = NULL;
	int64 lowest = PG_INT64_MAX;
	ListCell *cell;

	foreach(cell, sbmsg_position_list(store, topic->id, sbmsg_store_latest_snapshot()))
	{
		const PositionRow *row = lfirst(cell);
		const Entity *reader = sbmsg_cache_entity_by_id(store, MailboxEntity(row->reader));

		/* A gap is for a sender that is slow, which is no fault of the stream. */
		if (reader != NULL && reader->is_stream && row->position.next <= lowest)
		{
			slowest = reader;
			lowest = row->position.next;
		}
	}
	return slowest;
}
