/*
 * listeners.c
 *		Who has called sb.listen(), and what the worker owes them.
 *
 * Writers only set flags.  The worker clears a flag, then looks under a new snapshot, and notifies
 * if there is something to receive.  See README.md.
 */
#include "postgres.h"

#include "notify/listeners.h"
#include "notify/session_set.h"
#include "schedule/entity.h"

/* Those who listen to one session, under one lock on it. */
typedef struct SessionListeners
{
	int64 session_lock;
	uint64 session_bit;
	TimestampTz due; /* when to look, even if nothing is written to the session */
	int listeners;
	bool is_live;	/* a listen has committed */
	bool has_ended; /* the worker has said so, in a transaction that may yet fail */
} SessionListeners;

/* Our part of an entity's shared entry. */
typedef struct ListenerList
{
	int counts[NUM_RECEIVABLE_SUBQUEUES];
	bool is_owed[NUM_RECEIVABLE_SUBQUEUES]; /* a NOTIFY, if there is something to receive */
	Refusal told[NUM_RECEIVABLE_SUBQUEUES]; /* what the listeners know */
	dsa_pointer sessions;					/* array of SessionListeners, by session lock */
	int session_count;
	int session_capacity;
	uint64 changed_sessions;
	int64 resume_at_lock;	/* where the worker goes on, if it could not look at all sessions */
	int64 reported_waiters; /* the sum of what listeners say waits behind them */
	TimestampTz last_left_at;

	/* A handler that could use another worker is called for, this long after a message arrives. */
	bool calls_handler[NUM_RECEIVABLE_SUBQUEUES];
	Duration handler_delay[NUM_RECEIVABLE_SUBQUEUES];

	bool retell_ended; /* news of a session lock's end may have been lost */
	bool is_idle;	   /* a receive left nothing, and nothing has come since */
} ListenerList;

static Subject subject;

static ListenerList *
listeners_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Does anybody listen to a locked entry's entity, its dead letters or one of its sessions? */
bool
sbmsg_listeners_exist(SharedEntity *shared)
{
	const ListenerList *listeners = listeners_of(shared);
	int count = listeners->session_count;

	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		count += listeners->counts[subqueue];
	return count > 0;
}

static SessionListeners *
sessions_of(SharedEntity *shared)
{
	return sbmsg_area_address(listeners_of(shared)->sessions);
}

/* Returns the index at which the listeners of a session lock are, or would belong. */
static int
position_of(SharedEntity *shared, int64 session_lock)
{
	const SessionListeners *sessions = sessions_of(shared);
	int low = 0;
	int high = listeners_of(shared)->session_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (sessions[middle].session_lock < session_lock)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static SessionListeners *
find_session(SharedEntity *shared, int64 session_lock)
{
	int position = position_of(shared, session_lock);
	SessionListeners *sessions = sessions_of(shared);

	return position < listeners_of(shared)->session_count &&
				   sessions[position].session_lock == session_lock
			   ? &sessions[position]
			   : NULL;
}

static SessionListeners *
add_session(SharedEntity *shared, int64 session_lock, const text *session_id)
{
	ListenerList *listeners = listeners_of(shared);
	int position = position_of(shared, session_lock);
	SessionListeners *session;

	if (listeners->session_count == listeners->session_capacity)
	{
		int capacity = Max(listeners->session_capacity * 2, 4);

		sbmsg_area_grow_array(&listeners->sessions,
							  listeners->session_count * sizeof(SessionListeners),
							  capacity * sizeof(SessionListeners));
		listeners->session_capacity = capacity;
	}
	session = &sessions_of(shared)[position];
	memmove(session + 1, session,
			(listeners->session_count++ - position) * sizeof(SessionListeners));
	*session = (SessionListeners){session_lock, sbmsg_session_set_of(session_id), NEVER};
	return session;
}

/* Signs on one more listener of a channel.  Call sbmsg_listeners_activate() when that commits. */
void
sbmsg_listeners_add(Channel channel, const text *session_id)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));

	Assert(MailboxSubqueue(channel.mailbox) < NUM_RECEIVABLE_SUBQUEUES);
	Assert((session_id != NULL) == (channel.session_lock != 0));
	if (channel.session_lock == 0)
		listeners_of(shared)->counts[MailboxSubqueue(channel.mailbox)]++;
	else
	{
		SessionListeners *session = find_session(shared, channel.session_lock);

		if (session == NULL)
			session = add_session(shared, channel.session_lock, session_id);
		session->listeners++;
	}
	sbmsg_shared_unlock(shared);
}

/*
 * The entry may have been made anew since the old report, so the sum is kept from going below zero.
 */
static void
replace_report(SharedEntity *shared, int old_waiters, int waiters)
{
	ListenerList *listeners = listeners_of(shared);

	listeners->reported_waiters = Max(listeners->reported_waiters - old_waiters, 0) + waiters;
}

/*
 * Replaces one listener's report of the receivers that wait behind it.  Returns false if the entity
 * has no shared entry.
 */
bool
sbmsg_listeners_replace_report(const SharedKey *entity, int old_waiters, int waiters)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(entity);

	if (shared == NULL)
		return false;
	replace_report(shared, old_waiters, waiters);
	sbmsg_shared_unlock(shared);
	return true;
}

/* Signs off one listener of a channel, with its latest report.  It never allocates or fails. */
void
sbmsg_listeners_remove(const SharedKey *entity, Channel channel, int reported_waiters)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(entity);
	Subqueue subqueue = MailboxSubqueue(channel.mailbox);
	SessionListeners *session;
	bool was_last_of_dropped;

	if (shared == NULL)
		return;
	replace_report(shared, reported_waiters, 0);
	if (channel.session_lock == 0)
		listeners_of(shared)->counts[subqueue] = Max(listeners_of(shared)->counts[subqueue] - 1, 0);
	else if ((session = find_session(shared, channel.session_lock)) != NULL &&
			 --session->listeners == 0)
	{
		listeners_of(shared)->session_count--;
		memmove(session, session + 1,
				(sessions_of(shared) + listeners_of(shared)->session_count - session) *
					sizeof(SessionListeners));
	}
	listeners_of(shared)->last_left_at = sbmsg_now();
	was_last_of_dropped = shared->is_dropped && !sbmsg_listeners_exist(shared);
	sbmsg_shared_unlock(shared);
	if (was_last_of_dropped)
		sbmsg_shared_forget_entity(*entity);
}

/*
 * Returns the sum of the reports of all who listen to an entity, its dead letters or its sessions.
 */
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

/*
 * Says that a listen has committed.  Messages may have come before it, so the worker is asked to
 * tell the channel how things stand.  It never allocates or fails.
 */
void
sbmsg_listeners_activate(const SharedKey *entity, Channel channel)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(entity);
	SessionListeners *session;

	if (shared == NULL)
		return;
	if (channel.session_lock == 0)
		listeners_of(shared)->is_owed[MailboxSubqueue(channel.mailbox)] = true;
	else if ((session = find_session(shared, channel.session_lock)) != NULL)
	{
		session->is_live = true;
		session->has_ended = false;
		session->due = AT_ONCE;
	}
	listeners_of(shared)->told[MailboxSubqueue(channel.mailbox)] = REFUSAL_NONE;
	listeners_of(shared)->last_left_at = sbmsg_now();
	sbmsg_schedule_notification(shared, false);
	sbmsg_shared_unlock(shared);
}

/*
 * Listeners who have received all that there was do nothing until they are
 * notified, so the worker is called at once.  Busy ones will come across the
 * message anyway, and for them it may let many commits gather into one task.
 */
static void
call_worker_for_listeners(SharedEntity *shared)
{
	sbmsg_schedule_notification(shared, listeners_of(shared)->is_idle);
	listeners_of(shared)->is_idle = false;
}

/* Has the worker look at a mailbox of a locked entry, if it must notify or forward from there. */
void
sbmsg_listeners_announce(SharedEntity *shared, Subqueue subqueue)
{
	if (listeners_of(shared)->counts[subqueue] > 0)
	{
		listeners_of(shared)->is_owed[subqueue] = true;
		call_worker_for_listeners(shared);
	}
	else if (sbmsg_schedule_is_drained(shared, subqueue))
		sbmsg_schedule_entity_locked(shared, AT_ONCE);
	else if (listeners_of(shared)->calls_handler[subqueue])
		sbmsg_schedule_entity_locked(shared,
									 sbmsg_now() + listeners_of(shared)->handler_delay[subqueue]);
}

/* Says whether what arrives in a mailbox should bring the worker, for a handler's sake, and when.
 */
void
sbmsg_listeners_call_for_handler(MailboxId mailbox, bool is_wanted, Duration delay)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));

	listeners_of(shared)->calls_handler[MailboxSubqueue(mailbox)] = is_wanted;
	listeners_of(shared)->handler_delay[MailboxSubqueue(mailbox)] = delay;
	sbmsg_shared_unlock(shared);
}

/* Is that asked for in any mailbox of the entity? */
bool
sbmsg_listeners_has_handler(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	bool has_handler = false;

	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		has_handler |= listeners_of(shared)->calls_handler[subqueue];
	sbmsg_shared_unlock(shared);
	return has_handler;
}

/*
 * Call after each receive or accept, with whether it left anything behind.  The receiver may not
 * come back for that, so listeners hear of a backlog for as long as there is one.
 */
void
sbmsg_listeners_report_backlog(MailboxId mailbox, bool has_backlog)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));

	listeners_of(shared)->is_idle = !has_backlog;
	if (has_backlog)
		sbmsg_listeners_announce(shared, MailboxSubqueue(mailbox));
	sbmsg_shared_unlock(shared);
}

/* Has the worker look at a locked entry's sessions that have listeners and one of these bits. */
void
sbmsg_listeners_announce_sessions(SharedEntity *shared, uint64 sessions)
{
	if (sessions == 0 || listeners_of(shared)->session_count == 0)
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

/*
 * Lists the Channels of at most "limit" sessions that the worker must look at now, and clears their
 * marks.  Lowers "next_due" to when it must look at the rest, which may be now.  The next call
 * begins where this one met its limit, so that busy sessions cannot keep others waiting.
 */
List *
sbmsg_listeners_take_sessions(EntityId entity, TimestampTz now, int limit, TimestampTz *next_due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	ListenerList *listeners = listeners_of(shared);
	SessionListeners *sessions = sessions_of(shared);
	int first = position_of(shared, listeners->resume_at_lock);
	List *channels = NIL;

	Assert(limit > 0);
	for (int i = 0; i < listeners->session_count; i++)
	{
		SessionListeners *session = &sessions[(first + i) % listeners->session_count];

		if (listeners->retell_ended)
			session->has_ended = false;
		if (!session->is_live || session->has_ended)
			continue;
		if ((session->session_bit & listeners->changed_sessions) != 0)
			session->due = AT_ONCE;
		if (session->due <= now && list_length(channels) < limit)
		{
			channels =
				append_channel(channels, MailboxOf(entity, SUBQUEUE_MAIN), session->session_lock);
			session->due = NEVER;
			listeners->resume_at_lock = session->session_lock + 1;
		}
		*next_due = Min(*next_due, session->due);
	}
	listeners->changed_sessions = 0;
	listeners->retell_ended = false;
	sbmsg_shared_unlock(shared);
	return channels;
}

/* Has sbmsg_listeners_take_sessions() list a session's channel at that time, even if unmarked. */
void
sbmsg_listeners_plan_session(Channel channel, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));
	SessionListeners *session = find_session(shared, channel.session_lock);

	if (session != NULL)
		session->due = Min(session->due, due);
	sbmsg_shared_unlock(shared);
}

/* Notes that a session's listeners have been told that its lock has ended, so once is enough. */
void
sbmsg_listeners_end_session(Channel channel)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(channel.mailbox));
	SessionListeners *session = find_session(shared, channel.session_lock);

	if (session != NULL)
		session->has_ended = true;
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
		const SessionListeners *sessions = sessions_of(shared);

		if (listeners_of(shared)->counts[subqueue] > 0)
			channels = append_channel(channels, mailbox, 0);
		for (int i = 0; subqueue == SUBQUEUE_MAIN && i < listeners->session_count; i++)
		{
			if (sessions[i].is_live)
				channels = append_channel(channels, mailbox, sessions[i].session_lock);
		}
		listeners->told[subqueue] = refusal;
	}
	sbmsg_shared_unlock(shared);
	return channels;
}

/* Returns true if a locked entry's mailbox is marked and has listeners, and clears the mark. */
bool
sbmsg_listeners_take_owed(SharedEntity *shared, Subqueue subqueue)
{
	ListenerList *listeners = listeners_of(shared);
	bool is_owed = listeners->is_owed[subqueue] && listeners->counts[subqueue] > 0;

	listeners->is_owed[subqueue] = false;
	return is_owed;
}

/* Puts back that mark when there was nothing to receive yet, since a timer may change that. */
void
sbmsg_listeners_still_owed(SharedEntity *shared, Subqueue subqueue)
{
	listeners_of(shared)->is_owed[subqueue] = true;
}

/* Has the worker's next look at a locked entry assume that no listener has been told anything. */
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

/* Returns when a listen on a locked entry's entity last began or ended, or zero. */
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

/* A listen may commit after the drop, and must then be told of it, so the entry stays for it. */
static bool
still_needs(SharedEntity *shared, Dropped dropped)
{
	return dropped == DROPPED_ENTITY && sbmsg_listeners_exist(shared);
}

static void
release(SharedEntity *shared)
{
	if (DsaPointerIsValid(listeners_of(shared)->sessions))
		sbmsg_area_free(listeners_of(shared)->sessions);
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
	};
	sbmsg_subject_register(&subject);
}
