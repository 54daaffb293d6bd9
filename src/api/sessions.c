/*
 * sessions.c
 *		SQL functions that accept sessions, and that take a session token.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "delivery/wait.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "handler/batch.h"
#include "message/throttle.h"
#include "notify/waiters.h"
#include "rules/properties.h"
#include "session/accept.h"
#include "session/end.h"
#include "session/state.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_accept_session);
PG_FUNCTION_INFO_V1(sbmsg_renew_session);
PG_FUNCTION_INFO_V1(sbmsg_close_session);
PG_FUNCTION_INFO_V1(sbmsg_get_session_state);
PG_FUNCTION_INFO_V1(sbmsg_set_session_state);

/* Finds the entity, checks that the caller can accept its sessions, and makes it a consumer. */
static const Entity *
resolve_session_entity(Store *store, const char *path)
{
	Address source = sbmsg_resolve_source(store, path);

	sbmsg_resolve_check_receive_enabled(source.entity);
	if (!sbmsg_address_has_sessions(source))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot accept a session of \"%s\" because it has no sessions", sbmsg_path_of(source)),
				 errhint("Use sb.receive() without a session token.")));
	sbmsg_lifetime_become_consumer(store, source.entity, source.subqueue);
	return source.entity;
}

/*
 * Accepts the session, or the next one if its id is NULL, and returns true if it has.  An accept
 * uses up none of the rate.  But a consumer that was given the next session while it could receive
 * nothing would close it and ask again, without a rest.
 */
static bool
try_accept(Maintenance *maintenance, Session session, Duration lock_duration, SessionLock *lock,
		   NextWakeup *wakeup)
{
	Address source = {session.entity, SUBQUEUE_MAIN};
	bool accepted;

	if (session.id != NULL && !sbmsg_throttle_is_paused(source))
	{
		*lock = sbmsg_accept_named(session, lock_duration);
		return true;
	}
	if (!sbmsg_throttle_allows(source, NULL))
	{
		sbmsg_throttle_await(source, NULL, wakeup);
		return false;
	}
	sbmsg_maintenance_begin_look(maintenance, session.store, session.entity, wakeup);
	accepted = sbmsg_accept_next(maintenance, lock_duration, lock);
	sbmsg_maintenance_end_look(maintenance);
	return accepted;
}

/* One look of a wait.  Returns true if it has accepted a session. */
static bool
arm_and_accept(Maintenance *maintenance, const char *path, text *id, Duration lock_duration,
			   SessionLock *lock, NextWakeup *wakeup)
{
	Store *store = sbmsg_call_begin(RowExclusiveLock);
	const Entity *entity;
	bool accepted;

	store->may_sleep = true;
	entity = resolve_session_entity(store, path);
	sbmsg_waiters_arm(MailboxOf(entity->id, SUBQUEUE_MAIN), NULL);
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	accepted = try_accept(maintenance, (Session){store, entity, id}, lock_duration, lock, wakeup);
	PopActiveSnapshot();
	sbmsg_call_end(store);
	return accepted;
}

static text *
session_id_argument(FunctionCallInfo fcinfo)
{
	text *id = sbmsg_arg_optional_varlena(fcinfo, "session_id");

	if (id != NULL &&
		DatumGetInt32(DirectFunctionCall1(textlen, PointerGetDatum(id))) > MAX_ID_CHARACTERS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("session_id is too long"),
				 errhint("Give at most %d characters.", MAX_ID_CHARACTERS)));
	return id;
}

/* sb.accept_session() */
Datum
sbmsg_accept_session(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Maintenance maintenance = CALL_MAINTENANCE;
	const Entity *entity;
	const char *path;
	Duration lock_duration;
	TimestampTz deadline;
	SessionLock lock;
	bool accepted;
	Duration timeout;
	Store *store;
	text *id;

	sbmsg_api_enter_writing("sb.accept_session()");
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	path = sbmsg_arg_required_string(fcinfo, "entity");
	id = session_id_argument(fcinfo);
	timeout = sbmsg_arg_wait(fcinfo, "sb.accept_session()");
	lock_duration = sbmsg_arg_lock_duration(fcinfo);

	store = sbmsg_call_begin(RowExclusiveLock);
	deadline = store->now + timeout;
	store->may_sleep = timeout > 0;
	entity = resolve_session_entity(store, path);
	accepted = try_accept(&maintenance, (Session){store, entity, id}, lock_duration, &lock, NULL);
	sbmsg_call_end(store);

	if (!accepted && timeout > 0)
	{
		Wait wait;

		sbmsg_wait_begin(&wait, deadline);
		while (!(accepted =
					 arm_and_accept(&maintenance, path, id, lock_duration, &lock, &wait.wakeup)) &&
			   !sbmsg_wait_is_over(&wait))
			sbmsg_wait_sleep(&wait);
		sbmsg_wait_end(&wait);
	}
	if (accepted)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){PointerGetDatum(lock.session.id),
									   UUIDPGetDatum(sbmsg_lease_token_encode(lock.token)),
									   TimestampTzGetDatum(lock.until)},
							 (bool[]){false, false, false});
	return (Datum) 0;
}

/* Begins a call, and returns the lock of its session_token.  The caller ends the call. */
static SessionLock
begin_with_token(FunctionCallInfo fcinfo, const char *function)
{
	LockToken token;

	sbmsg_api_enter_writing(function);
	token = sbmsg_lease_token_decode(DatumGetUUIDP(sbmsg_arg_required(fcinfo, "session_token")));
	return sbmsg_session_lock_find(sbmsg_call_begin(RowExclusiveLock), token);
}

/* sb.renew_session() */
Datum
sbmsg_renew_session(PG_FUNCTION_ARGS)
{
	SessionLock lock = begin_with_token(fcinfo, "sb.renew_session()");
	TimestampTz until = sbmsg_session_renew(&lock, sbmsg_arg_lock_duration(fcinfo));

	sbmsg_call_end(lock.session.store);
	PG_RETURN_TIMESTAMPTZ(until);
}

/* sb.close_session() */
Datum
sbmsg_close_session(PG_FUNCTION_ARGS)
{
	SessionLock lock = begin_with_token(fcinfo, "sb.close_session()");

	if (!sbmsg_batch_put_off_close(lock.token))
		sbmsg_session_close(&lock);
	sbmsg_call_end(lock.session.store);
	PG_RETURN_VOID();
}

/* sb.get_session_state() */
Datum
sbmsg_get_session_state(PG_FUNCTION_ARGS)
{
	SessionLock lock = begin_with_token(fcinfo, "sb.get_session_state()");
	bytea *state = sbmsg_session_state_read(&lock);

	sbmsg_call_end(lock.session.store);
	if (state == NULL)
		PG_RETURN_NULL();
	PG_RETURN_BYTEA_P(state);
}

/* sb.set_session_state() */
Datum
sbmsg_set_session_state(PG_FUNCTION_ARGS)
{
	SessionLock lock = begin_with_token(fcinfo, "sb.set_session_state()");

	sbmsg_session_state_write(&lock, sbmsg_arg_optional_varlena(fcinfo, "state"));
	sbmsg_call_end(lock.session.store);
	PG_RETURN_VOID();
}
