/*
 * state.c
 * 		The value that a session's holders keep between them.
 *
 * Each value is a new row under a new number.  A backward scan then meets the latest first, and
 * does not pass the dead rows of all the earlier ones.
 */
#include "postgres.h"

#include "errors.h"
#include "session/state.h"
#include "stats/quota.h"
#include "storage/cache.h"
#include "storage/message.h"
#include "storage/message_scan.h"

static bytea *
copy_state(const Message *row)
{
	return DatumGetByteaPCopy(PointerGetDatum(row->content.body));
}

/* Returns the last committed value, for when another connection is writing one under our token. */
static bytea *
read_committed(Session session)
{
	MessageScan scan;
	Message row;
	bytea *state;

	sbmsg_session_row_scan(&scan, session, SUBQUEUE_SESSION_STATE, sbmsg_store_latest_snapshot());
	state = sbmsg_message_scan_next(&scan, &row) ? copy_state(&row) : NULL;
	sbmsg_message_scan_close(&scan);
	return state;
}

/* Returns a copy of the latest value, whatever the caller's snapshot, or NULL if there is none. */
bytea *
sbmsg_session_state_read(const SessionLock *lock)
{
	LOCKTAG key = sbmsg_session_key_lock(lock->session);
	SessionRow latest;
	bytea *state = NULL;

	sbmsg_session_row_open(&latest, lock->session, SUBQUEUE_SESSION_STATE);
	sbmsg_key_unlock(&key);
	if (TransactionIdIsValid(latest.in_progress_xid))
		state = read_committed(lock->session);
	else if (latest.exists)
		state = copy_state(&latest.row);
	sbmsg_session_row_close(&latest);
	return state;
}

/* Refuses a value that is too large.  A subscription has no limits of its own, but its topic's. */
static void
check_limits(Session session, int32 size, int32 old_size)
{
	const Entity *root = sbmsg_cache_entity_by_id(session.store, session.entity->root);

	if (root == NULL)
		sbmsg_session_report_lost();
	if (size > root->max_message_bytes)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_TOO_LARGE),
				 errmsg("session state is too large for %s \"%s\"", sbmsg_entity_kind_name(root->kind), root->path),
				 errdetail("It has %d bytes, and max_message_bytes is %d.", size, root->max_message_bytes),
				 errhint("Store the data in a table, and keep its key as the state.")));
	if (size > old_size && !sbmsg_quota_admits(session.store, root, size - old_size))
		sbmsg_quota_report_full(root);
}

static void
replace_state(Session session, const SessionRow *old, bytea *state)
{
	int32 size = state ? (int32) VARSIZE_ANY_EXHDR(state) : 0;

	check_limits(session, size, old->exists ? old->row.size : 0);

	/*
	 * We hold the key lock and have seen no writer, so the row can have gone only with its entity.
	 */
	if (old->exists &&
		!sbmsg_message_delete(session.store, session.entity, &old->row, ON_CONFLICT_SKIP))
		sbmsg_session_report_lost();
	if (state != NULL)
	{
		Message row = sbmsg_session_row_new(session, SUBQUEUE_SESSION_STATE);

		row.content.body = state;
		row.content.body_is_binary = true;
		row.size = size;
		sbmsg_message_insert(session.store, session.entity, &row);
	}
}

typedef struct StateWrite
{
	Session session;
	bytea *state;
} StateWrite;

/* A KeyedWrite, of a StateWrite. */
static TransactionId
replace_unless_busy(Store *store, void *argument)
{
	const StateWrite *write = argument;
	SessionRow old;

	sbmsg_session_row_open(&old, write->session, SUBQUEUE_SESSION_STATE);
	if (!TransactionIdIsValid(old.in_progress_xid))
		replace_state(write->session, &old, write->state);
	sbmsg_session_row_close(&old);
	return old.in_progress_xid;
}

/*
 * Sets the value, or removes it if that is NULL, and pins the lock.  Waits only for another
 * transaction under the same token.
 */
void
sbmsg_session_state_write(const SessionLock *lock, bytea *state)
{
	Session session = lock->session;
	StateWrite write = {session, state};

	if (!sbmsg_session_lock_pin(session.store, session.entity, lock->token.sequence_number))
		sbmsg_session_report_lost();
	sbmsg_key_write(session.store, sbmsg_session_key(session), replace_unless_busy, &write);
}
