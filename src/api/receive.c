/*
 * receive.c
 *		SQL functions that receive and peek.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"

#include "api/entry.h"
#include "api/result.h"
#include "broker/wait.h"
#include "shmem/waiters.h"

PG_FUNCTION_INFO_V1(sbmsg_receive);
PG_FUNCTION_INFO_V1(sbmsg_receive_deferred);
PG_FUNCTION_INFO_V1(sbmsg_peek);

typedef struct WaitingReceive
{
	Waiting waiting; /* first, since the broker hands it back */
	Receiver *receiver;
	const char *path;
} WaitingReceive;

static int
checked_count(const char *name, int count, int min)
{
	if (count < min || count > MAX_RECEIVE_MESSAGES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s is out of range: %d", name, count),
				 errhint("One call returns 1 to %d messages.", MAX_RECEIVE_MESSAGES)));
	return count;
}

static int
max_messages_argument(FunctionCallInfo fcinfo)
{
	return checked_count("max_messages", DatumGetInt32(sbmsg_required(fcinfo, 1, "max_messages")), 1);
}

static ReceiveMode
mode_argument(FunctionCallInfo fcinfo, int argument)
{
	char *mode = sbmsg_required_string(fcinfo, argument, "mode");

	if (pg_strcasecmp(mode, "peek_lock") == 0)
		return MODE_PEEK_LOCK;
	if (pg_strcasecmp(mode, "receive_and_delete") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid receive mode \"%s\"", mode),
				 errhint("Use \"peek_lock\" or \"receive_and_delete\".")));
	return MODE_RECEIVE_AND_DELETE;
}

static void
attach(Receiver *receiver, Store *store, const char *path)
{
	receiver->store = store;
	receiver->source = sbmsg_resolve_source(store, path);
	sbmsg_check_receive_enabled(receiver->source.entity);
}

static void
arm_receive(Waiting *waiting, Store *store)
{
	WaitingReceive *receive = (WaitingReceive *) waiting;

	attach(receive->receiver, store, receive->path);
	sbmsg_waiter_arm(sbmsg_address_mailbox(receive->receiver->source));
}

static bool
try_receive(Waiting *waiting, Store *store, Outlook *outlook)
{
	Receiver *receiver = ((WaitingReceive *) waiting)->receiver;

	sbmsg_receive_next(receiver, outlook);
	return receiver->received > 0;
}

Datum
sbmsg_receive(PG_FUNCTION_ARGS)
{
	ResultSet result;
	Receiver *receiver = &result.receiver;
	char *path;
	Duration wait;
	TimestampTz deadline;

	sbmsg_enter_writing("sb.receive()");
	sbmsg_result_begin(&result, fcinfo);
	path = sbmsg_required_string(fcinfo, 0, "entity");
	receiver->max_messages = max_messages_argument(fcinfo);
	wait = sbmsg_duration_checked("wait", sbmsg_required(fcinfo, 2, "wait"), 0, MAX_DURATION);
	receiver->mode = mode_argument(fcinfo, 3);
	if (!PG_ARGISNULL(4))
		receiver->lock_duration = sbmsg_duration_checked("lock_duration", PG_GETARG_DATUM(4), MIN_LOCK_DURATION, MAX_LOCK_DURATION);
	if (wait > 0 && IsolationUsesXactSnapshot())
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("sb.receive() can wait only at isolation level READ COMMITTED"),
				 errdetail("This transaction's snapshot would never show a new message."),
				 errhint("Use CALL sb.wait() before the transaction begins.")));

	attach(receiver, sbmsg_call_begin(RowExclusiveLock), path);
	deadline = receiver->store->now + wait;
	sbmsg_receive_next(receiver, NULL);
	sbmsg_call_end(receiver->store);

	if (receiver->received == 0 && wait > 0)
	{
		WaitingReceive receive = {{deadline, arm_receive, try_receive}, receiver, path};

		sbmsg_wait_for(&receive.waiting);
	}
	return (Datum) 0;
}

static int
compare_numbers(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

Datum
sbmsg_receive_deferred(PG_FUNCTION_ARGS)
{
	ResultSet result;
	Datum *elements;
	int64 *numbers;
	int count;

	sbmsg_enter_writing("sb.receive_deferred()");
	sbmsg_result_begin(&result, fcinfo);
	result.receiver.mode = mode_argument(fcinfo, 2);
	count = sbmsg_array_elements(DatumGetArrayTypeP(sbmsg_required(fcinfo, 1, "sequence_numbers")), "sequence_numbers", &elements, NULL);
	numbers = palloc(checked_count("the number of sequence_numbers", count, 0) * sizeof(int64));
	for (int i = 0; i < count; i++)
		numbers[i] = DatumGetInt64(elements[i]);
	qsort(numbers, count, sizeof(int64), compare_numbers);
	count = (int) qunique(numbers, count, sizeof(int64), compare_numbers);

	attach(&result.receiver, sbmsg_call_begin(RowExclusiveLock), sbmsg_required_string(fcinfo, 0, "entity"));
	sbmsg_receive_numbered(&result.receiver, numbers, count);
	sbmsg_call_end(result.receiver.store);
	return (Datum) 0;
}

Datum
sbmsg_peek(PG_FUNCTION_ARGS)
{
	ResultSet result;
	int64 from_number;

	sbmsg_enter_reading();
	sbmsg_result_begin(&result, fcinfo);
	result.is_peek = true;
	result.receiver.max_messages = max_messages_argument(fcinfo);
	from_number = DatumGetInt64(sbmsg_required(fcinfo, 2, "from_sequence_number"));
	if (from_number < 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("from_sequence_number must not be negative"),
				 errhint("Give 0 to start at the oldest message.")));

	attach(&result.receiver, sbmsg_call_begin(AccessShareLock), sbmsg_required_string(fcinfo, 0, "entity"));
	sbmsg_browse(&result.receiver, from_number, sbmsg_optional_varlena(fcinfo, 3));
	sbmsg_call_end(result.receiver.store);
	return (Datum) 0;
}
