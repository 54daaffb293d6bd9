/*
 * tally.c
 *		Reads an entity's rows for a count, within a budget.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "stats/tally.h"
#include "storage/catalog.h"

static bool
is_visible(Tally *tally, const MessageScan *scan)
{
	RowState state = sbmsg_message_scan_row_state(scan);
	bool visible;

	if (state.fate == HEAPTUPLE_LIVE && state.visible)
		return true;
	visible = sbmsg_message_scan_row_is_visible(scan, GetActiveSnapshot());
	tally->met_open_transaction |= visible || !sbmsg_row_is_dead(state);
	return visible;
}

/* A row from the future is not new: it is older than the setting back of a clock, or was restored. */
static bool
is_new(const Tally *tally, const Message *message, TimestampTz now)
{
	return message->enqueued_at > tally->skip_since && message->enqueued_at <= now;
}

/*
 * Counts the entity's rows from tally->next on, under the active snapshot.  Returns false if the
 * budget ran out before the rows did.
 */
bool
sbmsg_tally_entity(Tally *tally, EntityId entity)
{
	/* Dead rows are read too, since they cost as much.  Only a primary can tell what is dead. */
	bool reads_dead_rows = !sbmsg_catalog_is_replica();
	TimestampTz now = sbmsg_now();
	SnapshotData any_state;
	MessageScan scan;
	Message message;
	bool is_complete = true;
	bool has_begun = false;

	Assert(ActiveSnapshotSet());
	sbmsg_message_scan_entity(&scan, tally->store,
							  reads_dead_rows ? sbmsg_row_any_state_snapshot(tally->store, &any_state) : GetActiveSnapshot(),
							  entity, tally->next);
	while (sbmsg_message_scan_next(&scan, &message))
	{
		MessagePosition after = sbmsg_message_position_after(&message);

		/* A position cannot lie between two versions of one message, so we stop only between messages. */
		if (has_begun && tally->budget <= 0 &&
			(after.mailbox != tally->next.mailbox || after.sequence_number != tally->next.sequence_number))
		{
			is_complete = false;
			break;
		}
		has_begun = true;
		tally->budget--;
		tally->next = after;
		if ((!reads_dead_rows || is_visible(tally, &scan)) && !is_new(tally, &message, now))
			tally->count(tally, &message);
	}
	sbmsg_message_scan_close(&scan);
	return is_complete;
}
