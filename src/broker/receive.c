/*
 * receive.c
 *		Handing messages to a receiver.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "broker/lease.h"
#include "broker/receive.h"
#include "broker/retire.h"
#include "errors.h"
#include "shmem/waiters.h"
#include "store/body.h"

/* How many scheduled messages a waiter activates, in a transaction of its own. */
#define PROBE_BUDGET 100

typedef struct Claiming
{
	Upkeep upkeep;
	Receiver *receiver; /* NULL when only probing */
	TimestampTz leased_at;
	bool is_full;
} Claiming;

static void
emit(Receiver *receiver, Message *message)
{
	if (message->body_id != 0)
		sbmsg_body_load(receiver->store, message->body_id, &message->content);
	receiver->emit(receiver, message);
	receiver->received++;
}

static bool
write_claim(Receiver *receiver, const Message *row, Message *delivered, TimestampTz now)
{
	Store *store = receiver->store;
	const Entity *entity = receiver->source.entity;
	bool must_flush = store->must_flush;
	bool claimed;

	if (receiver->mode == MODE_RECEIVE_AND_DELETE)
	{
		sbmsg_lease_clear(delivered);
		return sbmsg_message_delete(store, entity, row, ON_CONFLICT_SKIP);
	}
	sbmsg_lease_begin(entity, delivered, now, receiver->lock_duration ? receiver->lock_duration : entity->lock_duration);
	claimed = sbmsg_message_update(store, entity, row, delivered, ON_CONFLICT_SKIP);
	store->must_flush = must_flush;
	return claimed;
}

/* Begins a delivery.  "delivered" and "seen" are as sbmsg_recall_deliveries() left them. */
static bool
claim(Receiver *receiver, const Message *row, Message delivered, const LedgerEntry *seen, TimestampTz now)
{
	bool is_counted = receiver->source.subqueue == SUBQUEUE_MAIN;

	if (is_counted)
	{
		int32 count = ++delivered.delivery_count;
		LedgerEntry entry = {
			.mailbox = row->mailbox,
			.sequence_number = row->sequence_number,
			.revision = row->revision,
			.delivery_count = count,
			.needs_worker = count >= receiver->source.entity->max_delivery_count};

		if (!sbmsg_ledger_claim(seen, &entry))
			return false;
	}
	if (!write_claim(receiver, row, &delivered, now))
	{
		if (is_counted)
			sbmsg_ledger_unclaim(seen);
		return false;
	}
	emit(receiver, &delivered);
	return true;
}

static Verdict
take_message(Sweep *sweep, Message *row)
{
	Claiming *claiming = sweep->state;
	Receiver *receiver = claiming->receiver;
	Message message = *row;
	LedgerEntry seen;
	Verdict verdict;
	bool rolled_back;

	if (claiming->is_full)
		return VERDICT_STOP;
	rolled_back = sbmsg_recall_deliveries(sweep->entity, &message, &seen);
	if (sbmsg_retire_if_spent(&claiming->upkeep, row, &message, &verdict))
		return verdict;
	if (message.available_at != NEVER && message.available_at > sweep->store->now)
	{
		sweep->keep_until = message.available_at;
		return VERDICT_KEEP_UNTIL;
	}
	if (receiver == NULL)
	{
		claiming->is_full = true;
		return VERDICT_STOP;
	}

	/* What was rolled back comes alone, so that poison takes no others with it. */
	if (rolled_back && receiver->received > 0)
		return VERDICT_STOP;
	if (receiver->received == 0)
		claiming->leased_at = sbmsg_now();
	if (!claim(receiver, row, message, &seen, claiming->leased_at))
		return VERDICT_KEEP;
	claiming->is_full = rolled_back || receiver->received == receiver->max_messages;
	return VERDICT_TAKEN;
}

static bool
sweep_ready(Claiming *claiming, Subqueue subqueue)
{
	Upkeep *upkeep = &claiming->upkeep;

	return sbmsg_sweep(&(Sweep){upkeep->store, upkeep->entity, READY_LANE(subqueue), take_message, claiming, upkeep->outlook});
}

/*
 * Is there a message to receive?  Retires the spent ones ahead of it.  Finding
 * one leaves the outlook alone: it is no reason to look again.
 */
bool
sbmsg_probe(Upkeep *upkeep, Subqueue subqueue)
{
	Claiming claiming = {*upkeep};
	Outlook before = upkeep->outlook ? *upkeep->outlook : EMPTY_OUTLOOK;

	sweep_ready(&claiming, subqueue);
	if (claiming.is_full && upkeep->outlook != NULL)
		*upkeep->outlook = before;
	upkeep->budget = claiming.upkeep.budget;
	return claiming.is_full;
}

/*
 * Does what the worker may not have got round to.  Whatever is moved stays out
 * of others' reach until we commit, so we move little more than we can use.
 */
static void
catch_up(Store *store, Address source, int wanted, Outlook *outlook)
{
	Upkeep upkeep = {store, source.entity, UNLIMITED, outlook};

	sbmsg_fire_timers(&upkeep, source.subqueue);
	upkeep.budget = wanted;
	if (source.subqueue == SUBQUEUE_MAIN)
		sbmsg_activate_scheduled(&upkeep);
	else if (source.subqueue == SUBQUEUE_DEAD)
	{
		sbmsg_fire_timers(&upkeep, SUBQUEUE_MAIN);
		sbmsg_expire(&upkeep);
		sbmsg_probe(&upkeep, SUBQUEUE_MAIN);
	}
}

bool
sbmsg_has_receivable(Store *store, Address source, Outlook *outlook)
{
	catch_up(store, source, PROBE_BUDGET, outlook);
	return sbmsg_probe(&(Upkeep){store, source.entity, UNLIMITED, outlook}, source.subqueue);
}

/* Delivers the oldest receivable messages that the active snapshot sees. */
void
sbmsg_receive_next(Receiver *receiver, Outlook *outlook)
{
	Address source = receiver->source;
	Claiming claiming = {{receiver->store, source.entity, UNLIMITED, outlook}, receiver};

	catch_up(receiver->store, source, receiver->max_messages, outlook);

	/* Listeners hear of a backlog for as long as there is one. */
	if (sweep_ready(&claiming, source.subqueue))
	{
		EntityHints *hints = sbmsg_hints_lock(source.entity->id);

		sbmsg_listeners_announce(hints, source.subqueue);
		sbmsg_hints_unlock(hints);
	}
}

static void
report_not_deferred(Address source, int64 number, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_MESSAGE_NOT_FOUND),
			 errmsg("could not receive deferred message %lld from \"%s\"", (long long) number, sbmsg_path_of(source)),
			 errdetail("%s", detail),
			 errhint("sb.peek() shows which messages are deferred.")));
}

/* Finds a deferred message that can be delivered, or raises an error. */
static void
find_deferred(Receiver *receiver, MessageFinder *finder, int64 number, Message *row, Message *recalled, LedgerEntry *seen)
{
	Address source = receiver->source;
	TimestampTz now = receiver->store->now;

	if (!sbmsg_finder_find(finder, sbmsg_address_mailbox(source), number, row))
		report_not_deferred(source, number, "There is no such message.");
	if (!row->deferred)
		report_not_deferred(source, number, "The message is not deferred.");
	if (sbmsg_message_is_locked(row, now))
		report_not_deferred(source, number, "The message is locked.");

	*recalled = *row;
	sbmsg_recall_deliveries(source.entity, recalled, seen);
	if (source.subqueue == SUBQUEUE_MAIN && (row->expires_at <= now || sbmsg_retirement(source.entity, recalled, now) != RETIRE_NOT))
	{
		/* The error would undo our own write, so the worker retires it. */
		sbmsg_ledger_report(&(LedgerEntry){seen->key, row->mailbox, number, .revision = -1});
		report_not_deferred(source, number,
							row->expires_at <= now ? "The message has expired." : "The message has no deliveries left.");
	}
}

/* Delivers all of the deferred messages, or none.  The numbers are distinct. */
void
sbmsg_receive_numbered(Receiver *receiver, const int64 *numbers, int count)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg deferred", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	MessageFinder finder;
	LedgerEntry seen;
	Message row;
	Message recalled;

	sbmsg_finder_open(&finder, receiver->store);
	caller = MemoryContextSwitchTo(scratch);

	/* A bad number must not count as a rolled-back delivery of the good ones. */
	for (int i = 0; i < count; i++)
		find_deferred(receiver, &finder, numbers[i], &row, &recalled, &seen);

	for (int i = 0; i < count; i++)
	{
		find_deferred(receiver, &finder, numbers[i], &row, &recalled, &seen);
		if (!claim(receiver, &row, recalled, &seen, receiver->store->now))
			report_not_deferred(receiver->source, numbers[i], "Another transaction is receiving the message.");
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	sbmsg_finder_close(&finder);
	MemoryContextDelete(scratch);
}

static bool
next_in_session(IndexCursor *cursor, const text *session_id, Message *message)
{
	while (sbmsg_message_next(cursor, message))
	{
		text *actual = message->content.fields[FIELD_SESSION_ID];

		if (session_id == NULL ||
			(actual != NULL && datum_image_eq(PointerGetDatum(actual), PointerGetDatum(session_id), false, -1)))
			return true;
	}
	return false;
}

/* Shows messages in order, scheduled ones included, and changes nothing. */
void
sbmsg_browse(Receiver *receiver, int64 from_number, const text *session_id)
{
	const Entity *entity = receiver->source.entity;
	Subqueue subqueues[] = {receiver->source.subqueue, SUBQUEUE_SCHEDULED};
	int count = subqueues[0] == SUBQUEUE_MAIN ? 2 : 1;
	IndexCursor cursors[2];
	Message heads[2];
	bool has_head[2] = {false, false};

	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	for (int i = 0; i < count; i++)
	{
		sbmsg_message_cursor_open(&cursors[i], receiver->store, GetActiveSnapshot(), MailboxOf(entity->id, subqueues[i]), from_number);
		has_head[i] = next_in_session(&cursors[i], session_id, &heads[i]);
	}

	while (receiver->received < receiver->max_messages && (has_head[0] || has_head[1]))
	{
		int next = !has_head[0] || (has_head[1] && heads[1].sequence_number < heads[0].sequence_number);
		LedgerEntry seen;

		if (!RecoveryInProgress())
			sbmsg_recall_deliveries(entity, &heads[next], &seen);
		emit(receiver, &heads[next]);
		has_head[next] = next_in_session(&cursors[next], session_id, &heads[next]);
	}

	for (int i = 0; i < count; i++)
		sbmsg_cursor_close(&cursors[i]);
	PopActiveSnapshot();
}
