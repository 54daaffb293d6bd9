/*
 * audit.c
 *		Checks the lanes against the message table.
 *
 * A row that a snapshot shows was noted before the snapshot was taken.  So a
 * later copy of the lanes must cover it, unless it has since been deleted.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/audit.h"
#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"
#include "storage/message_scan.h"

typedef struct Lanes
{
	LaneView views[NUM_LANES];
	HoleSet reminders;
} Lanes;

static bool
covers(const Lanes *lanes, const Message *message, LaneId lane)
{
	return sbmsg_lane_covers(&lanes->views[lane], sbmsg_lane_key_of(message, lane));
}

static bool
session_lane_covers(const Message *message)
{
	text *id = sbmsg_message_session_id(message);
	SharedKey key = sbmsg_session_lane_key(MailboxEntity(message->mailbox), id);
	SessionLane *session = message->lease.nonce == 0 ? sbmsg_session_lane_lock_existing(&key) : NULL;
	bool is_covered = true;

	if (session != NULL)
	{
		LaneView view = {session->lane.cursor, session->lane.first, sbmsg_shared_holes(&session->lane.holes)};

		is_covered = sbmsg_lane_covers(&view, sbmsg_lane_key_of(message, SESSION_LANE));
		sbmsg_session_lane_unlock(session);
	}
	pfree(id);
	return is_covered;
}

static bool
will_be_found(const Lanes *lanes, const Message *message)
{
	Subqueue subqueue = sbmsg_message_subqueue(message);

	if (subqueue == SUBQUEUE_MAIN && message->expires_at != NEVER && message->lease.nonce == 0 &&
		!covers(lanes, message, EXPIRY_LANE))
		return false;
	if (message->deferred || subqueue == SUBQUEUE_SESSION_STATE)
		return true;
	if (sbmsg_message_is_in_session(message))
		return session_lane_covers(message);
	if (message->lease.is_unindexed
			? sbmsg_holes_cover(&lanes->reminders, sbmsg_lane_key_of(message, READY_LANE(subqueue)))
			: message->available_at != NEVER && covers(lanes, message, TIMER_LANE(subqueue)))
		return true;
	return subqueue < NUM_READY_LANES && covers(lanes, message, READY_LANE(subqueue));
}

/* Returns how many of an entity's rows no sweep would find. */
int64
sbmsg_lanes_audit(Store *store, const Entity *entity)
{
	MessageScan scan;
	SharedEntity *shared;
	Message message;
	Lanes lanes;
	int64 stranded = 0;

	sbmsg_message_scan_entity(&scan, store, sbmsg_latest_snapshot(), entity->id, FIRST_MESSAGE);

	shared = sbmsg_shared_lock(entity->id);
	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		lanes.views[lane] = sbmsg_lane_copy(&sbmsg_entity_lanes(shared)->lanes[lane]);
	lanes.reminders = sbmsg_shared_holes_copy(&sbmsg_entity_lanes(shared)->reminders);
	sbmsg_shared_unlock(shared);

	while (sbmsg_message_scan_next(&scan, &message))
	{
		if (!will_be_found(&lanes, &message) && sbmsg_message_scan_row_is_visible(&scan, SnapshotSelf))
			stranded++;
	}
	sbmsg_message_scan_close(&scan);
	return stranded;
}
