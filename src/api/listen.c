/*
 * listen.c
 *		SQL functions that start and end notifications.
 */
#include "postgres.h"

#include "commands/async.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "notify/listen.h"
#include "session/lock.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_listen);
PG_FUNCTION_INFO_V1(sbmsg_unlisten);
PG_FUNCTION_INFO_V1(sbmsg_unlisten_channel);
PG_FUNCTION_INFO_V1(sbmsg_report_waiters);

/* Applies the restrictions of the LISTEN command, which a direct call of Async_Listen() skips. */
static void
check_may_listen(const char *function)
{
	PreventCommandDuringRecovery(function);
	if (MyBackendType != B_BACKEND || InSecurityRestrictedOperation())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot execute %s within a background process or a security-restricted operation", function)));
}

static Store *
begin(const char *function)
{
	sbmsg_api_enter_reading();
	check_may_listen(function);

	/* Notifications come from the worker, which runs only where the tables can be written. */
	return sbmsg_call_begin(RowExclusiveLock);
}

/* sb.listen(): begins a listen at commit, and returns the name of its channel. */
Datum
sbmsg_listen(PG_FUNCTION_ARGS)
{
	Store *store = begin("sb.listen()");
	Address source = sbmsg_resolve_source(store, sbmsg_arg_required_string(fcinfo, "entity"));
	Channel channel = {sbmsg_address_mailbox(source)};
	NullableDatum session_token = sbmsg_arg(fcinfo, "session_token");
	const text *session_id = NULL;
	char *name;

	sbmsg_lifetime_require_ownership(store, source.entity);
	if (!session_token.isnull)
	{
		SessionLock lock = sbmsg_session_lock_at(
			store, source, sbmsg_lease_token_decode(DatumGetUUIDP(session_token.value)));

		channel.session_lock = lock.token.sequence_number;
		session_id = lock.session.id;
	}
	name = sbmsg_channel_name(channel);
	sbmsg_listen_begin(channel, session_id);
	Async_Listen(name);
	sbmsg_call_end(store);
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

/* sb.unlisten(): ends a listen at commit.  It looks up no session lock, which may have ended. */
Datum
sbmsg_unlisten(PG_FUNCTION_ARGS)
{
	Store *store = begin("sb.unlisten()");
	Address source = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "entity"));
	Channel channel = {sbmsg_address_mailbox(source)};
	NullableDatum session_token = sbmsg_arg(fcinfo, "session_token");
	char *name;

	sbmsg_resolve_require_right(RIGHT_LISTEN, source);
	if (!session_token.isnull)
	{
		LockToken token = sbmsg_lease_token_decode(DatumGetUUIDP(session_token.value));

		sbmsg_session_check_supported(source);
		if (token.mailbox != MailboxOf(source.entity->id, SUBQUEUE_SESSION_LOCK) ||
			token.sequence_number == 0)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("session token does not belong to \"%s\"", sbmsg_path_of(source)),
					 errhint("Give the one that was given to sb.listen(), or use sb.unlisten_channel().")));
		channel.session_lock = token.sequence_number;
	}
	name = sbmsg_channel_name(channel);
	sbmsg_listen_end(channel);
	Async_Unlisten(name);
	sbmsg_call_end(store);
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

/* sb.unlisten_channel() touches only what is this connection's, and so takes no right. */
Datum
sbmsg_unlisten_channel(PG_FUNCTION_ARGS)
{
	Channel channel;
	char *name;

	sbmsg_api_enter();
	name = sbmsg_arg_required_string(fcinfo, "channel");
	check_may_listen("sb.unlisten_channel()");
	if (sbmsg_channel_parse(name, &channel))
	{
		sbmsg_listen_end(channel);
		Async_Unlisten(name);
	}
	PG_RETURN_VOID();
}

/* sb.report_waiters() takes no right, since it counts only where this connection may listen. */
Datum
sbmsg_report_waiters(PG_FUNCTION_ARGS)
{
	Channel channel;
	char *name;
	int waiters;

	sbmsg_api_enter();
	name = sbmsg_arg_required_string(fcinfo, "channel");
	waiters = DatumGetInt32(sbmsg_arg_required(fcinfo, "waiters"));
	if (waiters < 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("waiters must not be negative"),
				 errhint("Give the number that are waiting now, not the change in it.")));
	PG_RETURN_BOOL(sbmsg_channel_parse(name, &channel) &&
				   sbmsg_listen_report_waiters(channel, waiters));
}
