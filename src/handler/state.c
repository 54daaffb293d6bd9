/*
 * state.c
 *		What shared memory knows of each handler.
 *
 * The launcher must list the handlers of all databases, so they have a table of their own, apart
 * from the entries of their entities.  Only the launcher frees one, when it has no workers.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "handler/state.h"
#include "shmem/entry.h"

/* More than a transaction's worth, so that all of one that was undone are run again alone. */
#define UNSHARED_CALLS 200

/* A message that was put off may never come again, since somebody else can take it. */
#define MAX_UNSHARED_CALLS 100000

/* Our part of an entity's entry is a flag: one of its handlers has, or has had, a state. */
static Subject subject;

static dshash_table *
states(void)
{
	return sbmsg_shared_table(SHARED_HANDLERS, sizeof(SharedKey), sizeof(HandlerState));
}

/* Locks a handler's state, and makes it if there is none, which can raise an error. */
HandlerState *
sbmsg_handler_state_lock(const SharedKey *key)
{
	bool found;
	HandlerState *state = sbmsg_shared_table_insert(states(), key, &found);

	if (!found)
		*state = (HandlerState){*key};
	return state;
}

/* The same in the handler's own database, which also has the state follow its entity's changes. */
HandlerState *
sbmsg_handler_state_lock_own(MailboxId mailbox)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));
	SharedKey key = sbmsg_shared_key(mailbox);

	*(bool *) sbmsg_shared_part(shared, &subject) = true;
	sbmsg_shared_unlock(shared);
	return sbmsg_handler_state_lock(&key);
}

/* Locks a handler's state, or returns NULL.  It never allocates or fails. */
HandlerState *
sbmsg_handler_state_lock_existing(const SharedKey *key)
{
	return dshash_find(states(), key, true);
}

/* Unlocks a state.  No pointer into it is good afterwards. */
void
sbmsg_handler_state_unlock(HandlerState *state)
{
	dshash_release_lock(states(), state);
}

/* Removes a locked state, which must have no workers. */
void
sbmsg_handler_state_delete(HandlerState *state)
{
	Assert(state->running == 0);
	dshash_delete_entry(states(), state);
	sbmsg_shared_table_note_deleted(states());
}

/* Returns a copy of the state of one of this database's handlers, or zeros if it has none. */
HandlerState
sbmsg_handler_state_read(MailboxId mailbox)
{
	HandlerState copy = {sbmsg_shared_key(mailbox)};
	HandlerState *state = sbmsg_handler_state_lock_existing(&copy.key);

	if (state != NULL)
	{
		copy = *state;
		sbmsg_handler_state_unlock(state);
	}
	return copy;
}

/* Lists copies of the states that have workers, want one or are to be freed, in all databases. */
List *
sbmsg_handler_state_list(void)
{
	dshash_seq_status scan;
	const HandlerState *state;
	List *copies = NIL;

	dshash_seq_init(&scan, states(), false);
	while ((state = dshash_seq_next(&scan)) != NULL)
	{
		if (state->running > 0 || state->wanted_since != 0 || state->is_dropped)
			copies =
				lappend(copies, memcpy(palloc(sizeof(HandlerState)), state, sizeof(HandlerState)));
	}
	dshash_seq_term(&scan);
	return copies;
}

static void
copy_error(char to[HANDLER_ERROR_SIZE], const char *from)
{
	strlcpy(to, from, pg_mbcliplen(from, (int) strlen(from), HANDLER_ERROR_SIZE - 1) + 1);
}

/* Records the error that sb.handlers shows. */
void
sbmsg_handler_state_note_error(HandlerState *state, const char *message)
{
	state->last_error.at = sbmsg_now();
	copy_error(state->last_error.message, message);
}

/* Records an error that keeps the handler from its messages, which sb.health() shows too. */
void
sbmsg_handler_state_note_trouble(HandlerState *state, const char *message)
{
	sbmsg_handler_state_note_error(state, message);
	state->trouble = state->last_error;
}

/* Gives each of the next calls a transaction of its own, so that a failure has only one suspect. */
void
sbmsg_handler_state_stop_sharing(HandlerState *state)
{
	state->unshared_calls = Max(state->unshared_calls, UNSHARED_CALLS);
}

/*
 * The same, until a message that is to be run alone has come again.  Its session has gone to the
 * end of the line, so that may take many calls.
 */
void
sbmsg_handler_state_put_off(HandlerState *state, int64 identity)
{
	state->put_off = identity;
	state->unshared_calls = MAX_UNSHARED_CALLS;
}

/* Counts a message that a worker has taken, and returns true if no other may follow it. */
bool
sbmsg_handler_state_note_taken(HandlerState *state, int64 identity)
{
	if (state->unshared_calls == 0)
		return false;
	state->unshared_calls--;
	if (identity == state->put_off)
	{
		state->put_off = 0;
		state->unshared_calls = UNSHARED_CALLS;
	}
	return true;
}

/* Returns what a message is blamed for, or NULL. */
Blame *
sbmsg_handler_state_find_blame(HandlerState *state, int64 identity)
{
	Assert(identity != 0);
	for (int i = 0; i < MAX_BLAMES; i++)
	{
		if (state->blames[i].identity == identity)
			return &state->blames[i];
	}
	return NULL;
}

/*
 * Records that a call has failed, for whoever receives its message next.  If that displaces an
 * older record, the older message is merely called once more.  It never allocates or fails.
 */
void
sbmsg_handler_state_blame(HandlerState *state, int64 identity, int32 failures, const char *error)
{
	Blame *blame = sbmsg_handler_state_find_blame(state, identity);

	if (blame == NULL)
	{
		blame = &state->blames[state->next_blame];
		state->next_blame = (state->next_blame + 1) % MAX_BLAMES;
	}
	blame->identity = identity;
	blame->failures = failures;
	copy_error(blame->error, error);
	state->stream_failed_at = sbmsg_now();
	sbmsg_handler_state_note_error(state, error);
}

static void
for_each_of_entity(SharedEntity *shared, void (*change)(HandlerState *state))
{
	if (!*(bool *) sbmsg_shared_part(shared, &subject))
		return;
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
	{
		SharedKey key = shared->key;
		HandlerState *state;

		key.id = MailboxOf(shared->key.id, subqueue);
		if ((state = sbmsg_handler_state_lock_existing(&key)) != NULL)
		{
			change(state);
			sbmsg_handler_state_unlock(state);
		}
	}
}

static void
end_stream_delay(HandlerState *state)
{
	state->stream_failed_at = 0;
}

static void
mark_dropped(HandlerState *state)
{
	state->is_dropped = true;
	state->wanted_since = 0;
	memset(state->blames, 0, sizeof(state->blames));
}

/* Whoever has changed a failing stream or its handler wants to see if that has helped. */
static void
reconfigured(SharedEntity *shared)
{
	for_each_of_entity(shared, end_stream_delay);
}

static void
release(SharedEntity *shared)
{
	for_each_of_entity(shared, mark_dropped);
}

/* Registers the subject. */
void
sbmsg_handler_state_init(void)
{
	subject =
		(Subject){.shared_size = sizeof(bool), .reconfigured = reconfigured, .release = release};
	sbmsg_subject_register(&subject);
}
