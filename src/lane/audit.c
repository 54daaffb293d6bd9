/*
 * audit.c
 *		Checks the lanes against the message table.
 *
 * A writer notes a row before it commits, so a row that a snapshot shows was noted before the
 * snapshot was taken.  A later copy of the lanes must therefore cover it, unless it has since been
 * deleted.  That holds for each row by itself, so each task can take a new snapshot and a new copy.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "lane/audit.h"
#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"
#include "storage/lane_scan.h"

/* An entity's lanes and reminders as of one moment, since rows move between them. */
typedef struct LanesCopy
{
	LaneView views[NUM_LANES];
	HoleSet reminders;
} LanesCopy;

static void
copy_lanes(EntityId entity, LanesCopy *copy)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	const EntityLanes *lanes = sbmsg_entity_lanes(shared);

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		copy->views[lane] = sbmsg_lane_copy(&lanes->lanes[lane]);
	copy->reminders = sbmsg_holes_copy_shared(&lanes->reminders);
	sbmsg_shared_unlock(shared);
}

static bool
lane_covers(const LanesCopy *copy, const Message *message, LaneId lane)
{
	return sbmsg_lane_view_covers(&copy->views[lane], sbmsg_lane_key_of(message, lane));
}

/* A session that has no lane is scanned from its start, which covers all of its rows. */
static bool
session_lane_covers(const Message *message)
{
	text *id = sbmsg_message_session_id(message);
	SharedKey key = sbmsg_session_lane_key(MailboxEntity(message->mailbox), id);
	Lane *lane = sbmsg_session_lane_lock_existing(&key);
	bool is_covered = true;

	if (lane != NULL)
	{
		LaneView view = {.tail = lane->tail, .holes = sbmsg_holes_of_shared(&lane->holes)};

		is_covered = sbmsg_lane_view_covers(&view, sbmsg_lane_key_of(message, SESSION_LANE));
		sbmsg_session_lane_unlock(lane);
	}
	pfree(id);
	return is_covered;
}

/* Will a sweep come to the row when it next needs attention? */
static bool
will_be_found(const LanesCopy *copy, const Message *message)
{
	Subqueue subqueue = sbmsg_message_subqueue(message);
	bool is_leased = message->lease.nonce != 0;

	/* The expiry lane forgets a leased row, which is checked for expiry when its lease ends. */
	if (subqueue == SUBQUEUE_MAIN && message->expires_at != NEVER && !is_leased &&
		!lane_covers(copy, message, EXPIRY_LANE))
		return false;

	/* These are asked for by number or by session id. */
	if (message->deferred || subqueue == SUBQUEUE_SESSION_STATE)
		return true;

	/* A row that is leased under a session's lock is taken back by whoever ends that lock. */
	if (sbmsg_message_is_in_session(message))
		return is_leased || session_lane_covers(message);

	if (message->lease.is_unindexed
			? sbmsg_holes_cover(&copy->reminders, sbmsg_lane_key_of(message, READY_LANE(subqueue)))
			: message->available_at != NEVER && lane_covers(copy, message, TIMER_LANE(subqueue)))
		return true;
	return subqueue < NUM_READY_LANES && lane_covers(copy, message, READY_LANE(subqueue));
}

/* Goes on with the position's subqueue.  Returns false if the budget runs out before its end. */
static bool
audit_subqueue(Store *store, MailboxId mailbox, Snapshot snapshot, const LanesCopy *copy,
			   LaneAuditPosition *position, int *budget)
{
	LaneKey from = {0, position->next_number};
	LaneKey to = {0, position->last_number != 0 ? position->last_number : PG_INT64_MAX};
	LaneScan scan;
	LaneScanItem item;
	LaneKey key;
	Message message;

	sbmsg_lane_scan_open(&scan, store, ORDER_BY_NUMBER, mailbox, NULL);
	sbmsg_lane_scan_seek(&scan, from, to);
	while ((item = sbmsg_lane_scan_next(&scan, &key, &message)) != LANE_SCAN_END)
	{
		/* Only one of a number's versions is visible, so we stop only after all of them. */
		if (*budget <= 0 && key.number >= position->next_number &&
			position->next_number > from.number)
			break;
		position->next_number = key.number + 1;
		(*budget)--;

		if (item == LANE_SCAN_ROW && sbmsg_lane_scan_row_is_visible(&scan, snapshot) &&
			!will_be_found(copy, &message) && sbmsg_lane_scan_row_is_visible(&scan, SnapshotSelf))
			position->lost++;
	}
	sbmsg_lane_scan_close(&scan);

	/* Senders may add rows faster than we pass them, so the audit leaves later ones to the next. */
	if (item != LANE_SCAN_END && position->last_number == 0)
		position->last_number = Max(sbmsg_lane_scan_last_number(store, mailbox), key.number);
	return item == LANE_SCAN_END;
}

/*
 * Counts, in position->lost, the rows of an entity that no sweep would find.  It repairs nothing.
 * Each row that stays as it is from the first call to the last is checked once.  The budget and the
 * position are as schedule/task.h says.
 */
TaskResult
sbmsg_lanes_audit(Store *store, const Entity *entity, LaneAuditPosition *position, int *budget)
{
	Snapshot snapshot = RegisterSnapshot(sbmsg_store_latest_snapshot());
	LanesCopy copy;

	Assert(position->subqueue <= SUBQUEUE_SESSION_STATE);
	copy_lanes(entity->id, &copy);

	/* The last subqueue holds the states of sessions, which are in no lane. */
	while (position->subqueue < SUBQUEUE_SESSION_STATE &&
		   audit_subqueue(store, MailboxOf(entity->id, position->subqueue), snapshot, &copy,
						  position, budget))
		*position = (LaneAuditPosition){.subqueue = position->subqueue + 1, .lost = position->lost};

	UnregisterSnapshot(snapshot);
	return position->subqueue < SUBQUEUE_SESSION_STATE ? sbmsg_task_more() : sbmsg_task_done(NEVER);
}
