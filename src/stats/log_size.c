/*
 * log_size.c
 *		What a topic's log counts for toward its quota.
 *
 * A row that was added for streams counts once, from its send until the worker releases it, which
 * it does when every stream has read it; see stream/trim.c.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "stats/log_size.h"
#include "storage/position.h"
#include "storage/published_read.h"

/* In the position of a tally, a mailbox that comes after all the topic's own stands for its log. */
#define LOG_MAILBOX(topic) MailboxOf(topic, MAILBOXES_PER_ENTITY - 1)

typedef struct LogSize
{
	int64 bytes;
	const Tally *tally;	 /* for a count */
	LogPosition slowest; /* the rest for what can be released */
	bool looks_past_unread;
	int64 wanted;
} LogSize;

/* A LogVisitor. */
static LogVerdict
count_row(LogReader *reader, LogRow *row)
{
	LogSize *size = reader->state;

	if (row->is_for_streams && !sbmsg_tally_is_new(size->tally, &row->message, sbmsg_now()))
		size->bytes += row->message.size;
	return LOG_PASS;
}

static LogReader
reader_of_unreleased(Store *store, EntityId topic, LogVisitor visit, LogSize *size, int budget)
{
	PositionRow releasing;

	sbmsg_position_read(store, topic, RELEASING_READER(topic), GetActiveSnapshot(), &releasing);
	return (LogReader){store, topic, releasing.position, visit, size, budget};
}

/*
 * Adds the rows of the log that the active snapshot shows as unreleased, after a tally of the topic
 * itself or from where this has stopped before.  Returns false if the budget ran out.
 */
bool
sbmsg_log_size_count(Tally *tally, EntityId topic, int64 *bytes)
{
	int budget = (int) Min(tally->budget, NO_LOG_BUDGET);
	LogSize size = {.tally = tally};
	LogReader reader = reader_of_unreleased(tally->store, topic, count_row, &size, budget);
	NextWakeup wakeup = NO_WAKEUP;
	bool is_complete;

	if (tally->next.mailbox == LOG_MAILBOX(topic))
		sbmsg_log_position_skip_to(&reader.position, tally->next.sequence_number);
	reader.wakeup = &wakeup;
	is_complete = sbmsg_log_read(&reader) != LOG_OUT_OF_BUDGET;
	tally->next =
		(MessagePosition){LOG_MAILBOX(topic), is_complete ? PG_INT64_MAX : reader.resume_at};
	tally->budget -= budget - reader.budget;
	tally->met_open_transaction |= wakeup.blocked || wakeup.due != NEVER;
	*bytes += size.bytes;
	return is_complete;
}

/* A LogVisitor. */
static LogVerdict
count_if_read(LogReader *reader, LogRow *row)
{
	LogSize *size = reader->state;
	const Message *message = &row->message;

	if (message->expires_at > reader->store->now &&
		sbmsg_log_position_is_before(&size->slowest, message->sequence_number, row->sender))
		return size->looks_past_unread ? LOG_PASS : LOG_STOP;
	if (row->is_for_streams)
		size->bytes += message->size;
	return size->bytes < size->wanted ? LOG_PASS : LOG_PASS_AND_STOP;
}

/*
 * Returns the bytes that still count only because the worker has yet to release them.  It stops
 * once it has found as many as are wanted, or has read so many rows.
 *
 * The worker deletes a row that expires behind an unread one, unless it is retained.  So where rows
 * are, we look past the unread ones.
 */
int64
sbmsg_log_size_releasable(Store *store, const Entity *entity, int64 wanted, int max_rows)
{
	EntityId topic = entity->id;
	LogSize size = {.looks_past_unread = entity->retain != 0, .wanted = wanted};
	LogReader reader;

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	size.slowest = sbmsg_position_slowest(store, topic,
										  sbmsg_position_list(store, topic, GetActiveSnapshot()));
	reader = reader_of_unreleased(store, topic, count_if_read, &size, max_rows);
	sbmsg_log_read(&reader);
	PopActiveSnapshot();
	return size.bytes;
}
