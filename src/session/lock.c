/*
 * lock.c
 *		Holding a session.
 *
 * A transaction pins the lock's row before it writes under that lock.  Renewals pass a pin, but the
 * row cannot be deleted until the transaction has ended.  So whoever has deleted it finds nobody at
 * work on the session's messages, and the next holder never overlaps with the last.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "entity/resolve.h"
#include "errors.h"
#include "session/lock.h"
#include "storage/message.h"
#include "storage/row_state.h"

/* Raises the error for a session token whose lock is not held. */
void
sbmsg_session_report_lost(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_SESSION_LOST),
			 errmsg("session lock is not held"),
			 errdetail("It has expired or was closed, its accept has not committed, or the token was never issued."),
			 errhint("Accept the session again, and renew its lock sooner.")));
}

/*
 * Finds the row of the lock with that number, and returns true if this transaction may work under
 * it.  Past its end, only a transaction that has already pinned it may.  The row is good until the
 * lookup's next use.
 */
bool
sbmsg_session_lock_find_row(MessageLookup *lookup, const Entity *entity, int64 lock_number,
							Message *row)
{
	return sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SESSION_LOCK), lock_number,
							 row) &&
		   (sbmsg_message_is_locked(row, sbmsg_now()) ||
			sbmsg_row_is_pinned(lookup->store, row->tid, TransactionIdIsCurrentTransactionId));
}

/*
 * Returns the lock of a session token, whatever its entity's status.  Raises an error if it is
 * lost, or not the caller's to use.
 */
SessionLock
sbmsg_session_lock_resolve(Store *store, LockToken token)
{
	const Entity *entity = sbmsg_resolve_token(store, token, "use a session");
	MessageLookup lookup;
	SessionLock lock;
	Message row;

	sbmsg_lookup_open(&lookup, store);
	if (entity == NULL || MailboxSubqueue(token.mailbox) != SUBQUEUE_SESSION_LOCK ||
		!sbmsg_session_lock_find_row(&lookup, entity, token.sequence_number, &row) ||
		row.lease.nonce != token.nonce)
		sbmsg_session_report_lost();
	lock = (SessionLock){{store, entity, sbmsg_message_session_id(&row)}, token, row.lease.until};
	sbmsg_lookup_close(&lookup);
	return lock;
}

/* As sbmsg_session_lock_resolve(), and raises an error if the entity is disabled for receiving. */
SessionLock
sbmsg_session_lock_find(Store *store, LockToken token)
{
	SessionLock lock = sbmsg_session_lock_resolve(store, token);

	sbmsg_resolve_check_receive_enabled(lock.session.entity);
	return lock;
}

/* Raises an error, for a caller who has given a session token, unless the source has sessions. */
void
sbmsg_session_check_supported(Address source)
{
	if (!sbmsg_address_has_sessions(source))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot use a session token with \"%s\" because it has no sessions", sbmsg_path_of(source)),
				 errhint("Leave session_token out.")));
}

/* As sbmsg_session_lock_find(), for a token that must be of this source. */
SessionLock
sbmsg_session_lock_at(Store *store, Address source, LockToken token)
{
	SessionLock lock;

	sbmsg_session_check_supported(source);
	lock = sbmsg_session_lock_find(store, token);
	if (lock.session.entity->id != source.entity->id)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("session token does not belong to \"%s\"", sbmsg_path_of(source)),
				 errhint("It is of a session of \"%s\".", lock.session.entity->path)));
	return lock;
}

/*
 * Keeps the lock with that number from ending before this transaction does, and returns false if it
 * is already lost.  Waits for a transaction that is closing it.
 */
bool
sbmsg_session_lock_pin(Store *store, const Entity *entity, int64 lock_number)
{
	MessageLookup lookup;
	Message row;
	bool is_held;

	sbmsg_lookup_open(&lookup, store);
	do
		is_held = sbmsg_session_lock_find_row(&lookup, entity, lock_number, &row);
	while (is_held && !sbmsg_row_pin(store, row.tid));
	sbmsg_lookup_close(&lookup);
	return is_held;
}

/*
 * Gives a session a new lock.  The caller holds the session's key lock, and has seen under it that
 * there is no lock row.  A duration of zero is the entity's.
 */
SessionLock
sbmsg_session_lock_insert(Session session, Duration duration)
{
	Message row = sbmsg_session_row_new(session, SUBQUEUE_SESSION_LOCK);

	Assert(session.entity->requires_session);
	sbmsg_lease_begin(session.entity, &row, sbmsg_now(),
					  duration ? duration : session.entity->lock_duration);
	sbmsg_message_insert_lease(session.store, session.entity, &row);
	return (SessionLock){session, sbmsg_lease_token(&row), row.lease.until};
}

/*
 * Makes a lock end that long from now, and returns when, or raises an error if it is lost.  A
 * duration of zero is the one that the lock was taken with.
 */
TimestampTz
sbmsg_session_renew(const SessionLock *lock, Duration duration)
{
	Session session = lock->session;
	MessageLookup lookup;
	Message row;
	Message renewed;

	sbmsg_lookup_open(&lookup, session.store);
	do
	{
		if (!sbmsg_session_lock_find_row(&lookup, session.entity, lock->token.sequence_number,
										 &row))
			sbmsg_session_report_lost();
		renewed = row;
		sbmsg_lease_extend(session.entity, &renewed, sbmsg_now(),
						   duration ? duration : row.lease.duration);
	} while (
		!sbmsg_message_update(session.store, session.entity, &row, &renewed, ON_CONFLICT_WAIT));
	sbmsg_lookup_close(&lookup);
	return renewed.lease.until;
}
