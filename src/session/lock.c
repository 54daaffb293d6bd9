/*
 * lock.c
 *		Holding a session.
 *
 * A transaction pins the lock's row before it writes under that lock.  Renewals
 * pass a pin, but the lock cannot end until the transaction has.  So whoever has
 * deleted the row finds the session's messages at rest, and the next holder
 * never overlaps with the last.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "entity/resolve.h"
#include "errors.h"
#include "message/state.h"
#include "session/lock.h"
#include "storage/message.h"
#include "storage/row_state.h"

void
sbmsg_session_report_lost(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_SESSION_LOST),
			 errmsg("session lock is not held"),
			 errdetail("It has expired or was closed, its accept has not committed, or the token was never issued."),
			 errhint("Accept the session again, and renew its lock sooner.")));
}

/* Checks a session token, and the caller's right to use it. */
SessionLock
sbmsg_session_lock_find(Store *store, LockToken token)
{
	const Entity *entity = sbmsg_resolve_token(store, token, "use a session");
	MessageLookup lookup;
	SessionLock lock;
	Message row;

	sbmsg_lookup_open(&lookup, store);
	if (entity == NULL || MailboxSubqueue(token.mailbox) != SUBQUEUE_SESSION_LOCK ||
		!sbmsg_state_find_session_lock(&lookup, entity, token.sequence_number, &row) || row.lease.nonce != token.nonce)
		sbmsg_session_report_lost();
	lock = (SessionLock){{store, entity, sbmsg_message_session_id(&row)}, token, row.lease.until};
	sbmsg_lookup_close(&lookup);
	sbmsg_resolve_check_receive_enabled(entity);
	return lock;
}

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

/* Keeps the lock until this transaction ends.  Returns false if it is lost. */
bool
sbmsg_session_lock_pin(Store *store, const Entity *entity, int64 lock_number)
{
	MessageLookup lookup;
	Message row;
	bool is_held;

	sbmsg_lookup_open(&lookup, store);
	do
		is_held = sbmsg_state_find_session_lock(&lookup, entity, lock_number, &row);
	while (is_held && !sbmsg_row_pin(store, row.tid));
	sbmsg_lookup_close(&lookup);
	return is_held;
}

/* The caller holds the session's key lock, and has seen that it is free. */
SessionLock
sbmsg_session_lock_insert(Session session, Duration duration)
{
	Message row = sbmsg_session_row_new(session, SUBQUEUE_SESSION_LOCK);

	sbmsg_lease_begin(session.entity, &row, sbmsg_now(), duration ? duration : session.entity->lock_duration);
	sbmsg_message_insert_lease(session.store, session.entity, &row);
	return (SessionLock){session, sbmsg_lease_token(&row), row.lease.until};
}

/* A duration of zero is the one that the lock was taken with. */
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
		if (!sbmsg_state_find_session_lock(&lookup, session.entity, lock->token.sequence_number, &row))
			sbmsg_session_report_lost();
		renewed = row;
		sbmsg_lease_extend(session.entity, &renewed, sbmsg_now(), duration ? duration : row.lease.duration);
	} while (!sbmsg_message_update(session.store, session.entity, &row, &renewed, ON_CONFLICT_WAIT));
	sbmsg_lookup_close(&lookup);
	return renewed.lease.until;
}
