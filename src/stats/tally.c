/*
 * tally.c
 *		Reads an entity's rows for a count, within a budget.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "stats/tally.h"
#include "storage/catalog.h"
#include "storage/lane_scan.h"

/*
 * Has the message been enqueued since the time that the tally skips from?  One from the future has
 * not: it is older than the setting back of a clock, or was restored.
 */
bool
sbmsg_tally_is_new(const Tally *tally, const Message *message, TimestampTz now)
{
	return message->enqueued_at > tally->skip_since && message->enqueued_at <= now;
}

/*
 * Moves the position past an item with this key and pays for it, or returns false if we must stop
 * before it.  A position cannot lie between two versions of one message, so we never stop there.
 */
static bool
advance(Tally *tally, MailboxId mailbox, int64 number)
{
	if (tally->budget <= 0 && tally->has_advanced &&
		(mailbox != tally->next.mailbox || number >= tally->next.sequence_number))
		return false;
	tally->has_advanced = true;
	tally->budget--;
	tally->next = (MessagePosition){mailbox, number + 1};
	return true;
}

static void
add_row(Tally *tally, Message *message, RowState state, bool is_visible, TimestampTz now)
{
	if (is_visible ? state.fate != HEAPTUPLE_LIVE : !sbmsg_row_is_dead(state))
		tally->met_open_transaction = true;
	if (is_visible && !sbmsg_tally_is_new(tally, message, now))
		tally->count(tally, message);
}

/* One scan serves for all the mailboxes, and quickly passes the rows that vacuum could remove. */
static bool
tally_rows(Tally *tally, EntityId entity, TimestampTz now)
{
	/*
	 * Other dead rows are read, since they cost as much as live ones.  Only a primary can tell
	 * them.
	 */
	bool is_replica = sbmsg_catalog_is_replica();
	Snapshot snapshot = GetActiveSnapshot();
	SnapshotData any_state;
	MessageScan scan;
	Message message;
	bool has_row;

	sbmsg_message_scan_entity(&scan, tally->store,
							  is_replica ? snapshot
										 : sbmsg_row_any_state_snapshot(tally->store, &any_state),
							  entity, tally->next);
	while ((has_row = sbmsg_message_scan_next(&scan, &message)) &&
		   advance(tally, message.mailbox, message.sequence_number))
	{
		RowState state = is_replica ? (RowState){.fate = HEAPTUPLE_LIVE, .visible = true}
									: sbmsg_message_scan_row_state(&scan);

		add_row(tally, &message, state,
				state.visible || sbmsg_message_scan_row_is_visible(&scan, snapshot), now);
	}
	sbmsg_message_scan_close(&scan);
	return !has_row;
}

/* This pays for every index entry, so it ends in time even behind a million that are dead. */
static bool
tally_entries(Tally *tally, MailboxId mailbox, TimestampTz now)
{
	LaneKey from = {0, mailbox == tally->next.mailbox ? tally->next.sequence_number : 0};
	LaneScan scan;
	LaneScanItem item;
	LaneKey key;
	Message message;

	sbmsg_lane_scan_open(&scan, tally->store, ORDER_BY_NUMBER, mailbox, NULL);
	sbmsg_lane_scan_seek(&scan, from, (LaneKey){0, PG_INT64_MAX});
	while ((item = sbmsg_lane_scan_next(&scan, &key, &message)) != LANE_SCAN_END &&
		   advance(tally, mailbox, key.number))
	{
		if (item == LANE_SCAN_ROW)
		{
			RowState state = sbmsg_lane_scan_row_state(&scan);

			add_row(tally, &message, state,
					state.visible || sbmsg_lane_scan_row_is_visible(&scan, GetActiveSnapshot()),
					now);
		}
	}
	sbmsg_lane_scan_close(&scan);
	return item == LANE_SCAN_END;
}

/*
 * Counts the entity's rows from tally->next on, under the active snapshot.  Returns false if the
 * budget ran out before the rows did.
 */
bool
sbmsg_tally_entity(Tally *tally, EntityId entity)
{
	TimestampTz now = sbmsg_now();

	Assert(ActiveSnapshotSet());
	Assert(tally->next.mailbox == 0 || MailboxEntity(tally->next.mailbox) == entity);
	if (!tally->is_slice)
		return tally_rows(tally, entity, now);
	for (MailboxId mailbox = Max(tally->next.mailbox, MailboxOf(entity, 0));
		 mailbox <= MailboxOf(entity, SUBQUEUE_SESSION_STATE); mailbox++)
	{
		if (!tally_entries(tally, mailbox, now))
			return false;
	}
	return true;
}
