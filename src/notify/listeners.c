/*
 * listeners.c
 *		Who has called sb.listen(), and what the worker owes them.
 *
 * A connection signs on when it makes the call, since a commit may not allocate,
 * and signs off when a transaction ends without it listening.  The commit of a
 * listen has the worker look, so nothing that came before it is missed.
 *
 * Writers only set flags.  The worker clears a flag, then looks under a new
 * snapshot, and notifies if there is something to receive.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "notify/listeners.h"
#include "notify/session_set.h"
#include "schedule/entity.h"

/* A hold on a session that somebody listens to. */
typedef struct Hold
{
	int64 session_lock;
	uint64 session_bit;
	TimestampTz due; /* when to look, even if nothing is written to the session */
	int listeners;
	bool is_live;	/* a listen has committed */
	bool has_ended; /* the worker has said so, in a transaction that may yet fail */
} Hold;

/* Our part of an entity's shared entry. */
typedef struct ListenerList
{
	int counts[NUM_RECEIVABLE_SUBQUEUES];
	bool is_owed[NUM_RECEIVABLE_SUBQUEUES]; /* a NOTIFY, if there is something to receive */
	Refusal told[NUM_RECEIVABLE_SUBQUEUES]; /* what the listeners know */
	dsa_pointer holds;						/* array of Hold, by session lock */
	int hold_count;
	int hold_capacity;
	uint64 changed_sessions;
	int64 reported_waiters; /* the sum of what listeners say waits behind them */
	TimestampTz last_left_at;
	bool retell_ended; /* news of a hold's end may have been lost */
	bool is_idle;	   /* a receive left nothing, and nothing has come since */
} ListenerList;

typedef struct ListenKey
{
	SharedKey entity;
	Channel channel;
} ListenKey;

/* This connection's record of a channel. */
typedef struct Listen
{
	ListenKey key;
	bool is_signed_on;
	bool is_wanted;		  /* as of the last commit */
	int reported_waiters; /* its share of the entity's */
} Listen;

typedef struct ListenCall
{
	ListenKey key;
	SubTransactionId subxact;
	bool is_wanted;
	bool is_undone;
} ListenCall;

static Subject subject;
static HTAB *listens;
static List *calls; /* in TopTransactionContext, oldest first */

static ListenerList *
listeners_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Does anybody listen to the entity, its dead letters or one of its sessions? */
bool
sbmsg_listeners_exist(SharedEntity *shared)
{
	const ListenerList *listeners = listeners_of(shared);
	int count = listeners->hold_count;

	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		count += listeners->counts[subqueue];
	return count > 0;
}

static Hold *
holds_of(SharedEntity *shared)
{
	return sbmsg_area_address(listeners_of(shared)->holds);
}

/* Where the hold is, or would belong. */
static int
position_of(SharedEntity *shared, int64 session_lock)
{
	const Hold *holds = holds_of(shared);
	int low = 0;
	int high = listeners_of(shared)->hold_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (holds[middle].session_lock < session_lock)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static Hold *
find_hold(SharedEntity *shared, int64 session_lock)
{
	int position = position_of(shared, session_lock);
	Hold *holds = holds_of(shared);

	return position < listeners_of(shared)->hold_count && holds[position].session_lock == session_lock ? &holds[position] : NULL;
}

static Hold *
add_hold(SharedEntity *shared, int64 session_lock, const text *session_id)
{
	ListenerList *listeners = listeners_of(shared);
	int position = position_of(shared, session_lock);
	Hold *hold;

	if (listeners->hold_count == listeners->hold_capacity)
	{
		int capacity = Max(listeners->hold_capacity * 2, 4);

		sbmsg_area_grow_array(&listeners->holds, listeners->hold_count * sizeof(Hold), capacity * sizeof(Hold));
		listeners->hold_capacity = capacity;
	}
	hold = &holds_of(shared)[position];
	memmove(hold + 1, hold, (listeners->hold_count++ - position) * sizeof(Hold));
	*hold = (Hold){session_lock, sbmsg_session_bit(session_id), NEVER};
	return hold;
}

static void
sign_on(Channel channel, const text *session_id)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));

	if (channel.session_lock == 0)
		listeners_of(shared)->counts[MailboxSubqueue(channel.mailbox)]++;
	else
	{
		Hold *hold = find_hold(shared, channel.session_lock);

		if (hold == NULL)
			hold = add_hold(shared, channel.session_lock, session_id);
		hold->listeners++;
	}
	sbmsg_shared_unlock(shared);
}

/* The hints may have been made anew since the last report, so their sum is kept from going below zero. */
static void
replace_report(SharedEntity *shared, Listen *listen, int waiters)
{
	listeners_of(shared)->reported_waiters = Max(listeners_of(shared)->reported_waiters - listen->reported_waiters, 0) + waiters;
	listen->reported_waiters = waiters;
}

static void
sign_off(Listen *listen)
{
	const ListenKey *key = &listen->key;
	SharedEntity *shared = sbmsg_shared_lock_existing(&key->entity);
	Subqueue subqueue = MailboxSubqueue(key->channel.mailbox);
	Hold *hold;
	bool was_last_of_dropped;

	if (shared == NULL)
		return;
	replace_report(shared, listen, 0);
	if (key->channel.session_lock == 0)
		listeners_of(shared)->counts[subqueue] = Max(listeners_of(shared)->counts[subqueue] - 1, 0);
	else if ((hold = find_hold(shared, key->channel.session_lock)) != NULL && --hold->listeners == 0)
	{
		listeners_of(shared)->hold_count--;
		memmove(hold, hold + 1, (holds_of(shared) + listeners_of(shared)->hold_count - hold) * sizeof(Hold));
	}
	listeners_of(shared)->last_left_at = sbmsg_now();
	was_last_of_dropped = shared->is_dropped && !sbmsg_listeners_exist(shared);
	sbmsg_shared_unlock(shared);
	if (was_last_of_dropped)
		sbmsg_shared_forget_entity(key->entity);
}

static void
sign_off_at_exit(int code, Datum argument)
{
	HASH_SEQ_STATUS scan;
	Listen *listen;

	LWLockReleaseAll();
	hash_seq_init(&scan, listens);
	while ((listen = hash_seq_search(&scan)) != NULL)
	{
		if (listen->is_signed_on)
			sign_off(listen);
		listen->is_signed_on = false;
	}
}

static ListenKey
record_call(Channel channel, bool is_wanted)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ListenCall *call = palloc(sizeof(ListenCall));

	if (listens == NULL)
	{
		HASHCTL options = {.keysize = sizeof(ListenKey), .entrysize = sizeof(Listen)};

		listens = hash_create("sbmsg listens", 16, &options, HASH_ELEM | HASH_BLOBS);
		before_shmem_exit(sign_off_at_exit, 0);
	}
	*call = (ListenCall){{sbmsg_shared_key(MailboxEntity(channel.mailbox)), channel}, GetCurrentSubTransactionId(), is_wanted};
	calls = lappend(calls, call);
	MemoryContextSwitchTo(caller);
	return call->key;
}

/* These two take effect at commit. */
void
sbmsg_listen_begin(Channel channel, const text *session_id)
{
	ListenKey key = record_call(channel, true);
	bool found;
	Listen *listen = hash_search(listens, &key, HASH_ENTER, &found);

	if (!found)
		*listen = (Listen){key};
	if (!listen->is_signed_on)
		sign_on(channel, session_id);
	listen->is_signed_on = true;
}

void
sbmsg_listen_end(Channel channel)
{
	record_call(channel, false);
}

/* Ends every listen of this connection, at commit. */
void
sbmsg_listen_end_all(void)
{
	HASH_SEQ_STATUS scan;
	const Listen *listen;

	if (listens == NULL)
		return;
	hash_seq_init(&scan, listens);
	while ((listen = hash_seq_search(&scan)) != NULL)
		record_call(listen->key.channel, false);
}

/*
 * Records how many receivers wait behind this connection's listen, at once and until
 * the next report or the listen's end.  Returns false if it does not listen there.
 */
bool
sbmsg_listen_report_waiters(Channel channel, int waiters)
{
	ListenKey key = {sbmsg_shared_key(MailboxEntity(channel.mailbox)), channel};
	Listen *listen = listens ? hash_search(listens, &key, HASH_FIND, NULL) : NULL;
	SharedEntity *shared = listen && listen->is_signed_on ? sbmsg_shared_lock_existing(&key.entity) : NULL;

	Assert(waiters >= 0);
	if (shared == NULL)
		return false;
	replace_report(shared, listen, waiters);
	sbmsg_shared_unlock(shared);
	return true;
}

/* The sum of the reports of all who listen to an entity, its dead letters or its sessions. */
int64
sbmsg_listeners_reported_waiters(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock_to_read(entity);
	int64 waiters;

	if (shared == NULL)
		return 0;
	waiters = listeners_of(shared)->reported_waiters;
	sbmsg_shared_unlock(shared);
	return waiters;
}

/* Has the worker tell a listener how things stand. */
static void
welcome(const ListenKey *key)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(&key->entity);
	Hold *hold;

	if (shared == NULL)
		return;
	if (key->channel.session_lock == 0)
		listeners_of(shared)->is_owed[MailboxSubqueue(key->channel.mailbox)] = true;
	else if ((hold = find_hold(shared, key->channel.session_lock)) != NULL)
	{
		hold->is_live = true;
		hold->has_ended = false;
		hold->due = DT_NOBEGIN;
	}
	listeners_of(shared)->told[MailboxSubqueue(key->channel.mailbox)] = REFUSAL_NONE;
	listeners_of(shared)->last_left_at = sbmsg_now();
	sbmsg_schedule_notification(shared, false);
	sbmsg_shared_unlock(shared);
}

static void
at_transaction_event(XactEvent event)
{
	bool is_commit = event == XACT_EVENT_COMMIT;
	ListCell *cell;

	if (!is_commit && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	foreach(cell, calls)
	{
		const ListenCall *call = lfirst(cell);
		Listen *listen = hash_search(listens, &call->key, HASH_FIND, NULL);

		if (listen != NULL && is_commit && !call->is_undone)
			listen->is_wanted = call->is_wanted;
	}
	foreach(cell, calls)
	{
		const ListenCall *call = lfirst(cell);
		Listen *listen = hash_search(listens, &call->key, HASH_FIND, NULL);

		if (listen != NULL && !listen->is_wanted)
		{
			if (listen->is_signed_on)
				sign_off(listen);
			hash_search(listens, &call->key, HASH_REMOVE, NULL);
		}
		else if (listen != NULL && is_commit && !call->is_undone)
			welcome(&call->key);
	}
	calls = NIL;
}

/* Subtransactions are numbered in the order in which they begin. */
static void
at_subtransaction_abort(SubTransactionId subxact)
{
	for (int i = list_length(calls) - 1; i >= 0; i--)
	{
		ListenCall *call = list_nth(calls, i);

		if (call->subxact < subxact)
			break;
		call->is_undone = true;
	}
}

/*
 * Listeners who have received all that there was do nothing until they are
 * notified, so the worker is called at once.  Busy ones will come across the
 * message anyway, and for them it may let many commits gather into one round.
 */
static void
call_worker_for_listeners(SharedEntity *shared)
{
	sbmsg_schedule_notification(shared, listeners_of(shared)->is_idle);
	listeners_of(shared)->is_idle = false;
}

/* Has the worker look at a mailbox, if it must NOTIFY or forward from it. */
void
sbmsg_listeners_announce(SharedEntity *shared, Subqueue subqueue)
{
	if (listeners_of(shared)->counts[subqueue] > 0)
	{
		listeners_of(shared)->is_owed[subqueue] = true;
		call_worker_for_listeners(shared);
	}
	else if (sbmsg_schedule_is_drained(shared, subqueue))
		sbmsg_schedule_entity_locked(shared, DT_NOBEGIN);
}

/* Follows each receive or accept.  Listeners hear of a backlog for as long as there is one. */
void
sbmsg_listeners_report_backlog(MailboxId mailbox, bool has_backlog)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));

	listeners_of(shared)->is_idle = !has_backlog;
	if (has_backlog)
		sbmsg_listeners_announce(shared, MailboxSubqueue(mailbox));
	sbmsg_shared_unlock(shared);
}

/* Has the worker look at the held sessions that have one of these bits. */
void
sbmsg_listeners_announce_sessions(SharedEntity *shared, uint64 sessions)
{
	if (sessions == 0 || listeners_of(shared)->hold_count == 0)
		return;
	listeners_of(shared)->changed_sessions |= sessions;
	call_worker_for_listeners(shared);
}

static List *
append_channel(List *channels, MailboxId mailbox, int64 session_lock)
{
	Channel *channel = palloc(sizeof(Channel));

	*channel = (Channel){mailbox, session_lock};
	return lappend(channels, channel);
}

/* Lists the Channels of the sessions that the worker must look at now, and lowers "next_due" for the rest. */
List *
sbmsg_listeners_take_holds(EntityId entity, TimestampTz now, TimestampTz *next_due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	Hold *holds = holds_of(shared);
	List *channels = NIL;

	for (int i = 0; i < listeners_of(shared)->hold_count; i++)
	{
		Hold *hold = &holds[i];

		if (listeners_of(shared)->retell_ended)
			hold->has_ended = false;
		if (!hold->is_live || hold->has_ended)
			continue;
		if (hold->due <= now || (hold->session_bit & listeners_of(shared)->changed_sessions) != 0)
		{
			channels = append_channel(channels, MailboxOf(entity, SUBQUEUE_MAIN), hold->session_lock);
			hold->due = NEVER;
		}
		*next_due = Min(*next_due, hold->due);
	}
	listeners_of(shared)->changed_sessions = 0;
	listeners_of(shared)->retell_ended = false;
	sbmsg_shared_unlock(shared);
	return channels;
}

void
sbmsg_listeners_plan_hold(Channel channel, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));
	Hold *hold = find_hold(shared, channel.session_lock);

	if (hold != NULL)
		hold->due = Min(hold->due, due);
	sbmsg_shared_unlock(shared);
}

void
sbmsg_listeners_end_hold(Channel channel)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));
	Hold *hold = find_hold(shared, channel.session_lock);

	if (hold != NULL)
		hold->has_ended = true;
	sbmsg_shared_unlock(shared);
}

/*
 * Lists the Channels of a mailbox that refuses receives, unless that has been done
 * for the same reason since its entity last changed or it gained a listener.
 */
List *
sbmsg_listeners_take_untold(MailboxId mailbox, Refusal refusal)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));
	ListenerList *listeners = listeners_of(shared);
	Subqueue subqueue = MailboxSubqueue(mailbox);
	List *channels = NIL;

	if (listeners->told[subqueue] != refusal)
	{
		const Hold *holds = holds_of(shared);

		if (listeners_of(shared)->counts[subqueue] > 0)
			channels = append_channel(channels, mailbox, 0);
		for (int i = 0; subqueue == SUBQUEUE_MAIN && i < listeners->hold_count; i++)
		{
			if (holds[i].is_live)
				channels = append_channel(channels, mailbox, holds[i].session_lock);
		}
		listeners->told[subqueue] = refusal;
	}
	sbmsg_shared_unlock(shared);
	return channels;
}

/* Returns true if a mailbox has listeners who are owed a look, and clears the debt. */
bool
sbmsg_listeners_take_owed(SharedEntity *shared, Subqueue subqueue)
{
	ListenerList *listeners = listeners_of(shared);
	bool is_owed = listeners->is_owed[subqueue] && listeners->counts[subqueue] > 0;

	listeners->is_owed[subqueue] = false;
	return is_owed;
}

/* Puts back that debt, when the look has found nothing to receive yet. */
void
sbmsg_listeners_still_owed(SharedEntity *shared, Subqueue subqueue)
{
	listeners_of(shared)->is_owed[subqueue] = true;
}

/* Has the worker's next look assume that no listener has been told anything. */
void
sbmsg_listeners_retell(SharedEntity *shared)
{
	ListenerList *listeners = listeners_of(shared);

	listeners->changed_sessions = ALL_SESSIONS;
	listeners->retell_ended = true;
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
	{
		listeners->is_owed[subqueue] = true;
		listeners->told[subqueue] = REFUSAL_NONE;
	}
}

/* When a listen on the entity last began or ended, or zero. */
TimestampTz
sbmsg_listeners_last_left(SharedEntity *shared)
{
	return listeners_of(shared)->last_left_at;
}

static void
reconfigured(SharedEntity *shared)
{
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		listeners_of(shared)->told[subqueue] = REFUSAL_NONE;
	sbmsg_listeners_announce_sessions(shared, ALL_SESSIONS);
}

/* A listener may have yet to commit, and must then be told of the drop. */
static bool
still_needs(SharedEntity *shared, Dropped dropped)
{
	return dropped == DROPPED_ENTITY && sbmsg_listeners_exist(shared);
}

static void
release(SharedEntity *shared)
{
	if (DsaPointerIsValid(listeners_of(shared)->holds))
		sbmsg_area_free(listeners_of(shared)->holds);
}

/* Registers the subject. */
void
sbmsg_listeners_init(void)
{
	subject = (Subject){
		.shared_size = sizeof(ListenerList),
		.reset = sbmsg_listeners_retell,
		.reconfigured = reconfigured,
		.still_needs = still_needs,
		.release = release,
		.at_transaction_event = at_transaction_event,
		.at_subtransaction_abort = at_subtransaction_abort};
	sbmsg_subject_register(&subject);
}
