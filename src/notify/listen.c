/*
 * listen.c
 *		The channels that this connection listens to.
 *
 * Like LISTEN, a call takes effect at commit.  But a commit may not allocate, so the connection
 * signs on in shared memory when it makes the call, and signs off again if the transaction ends
 * without it listening.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "notify/listen.h"
#include "notify/listeners.h"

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

/* A call of this transaction, to begin or end a listen. */
typedef struct ListenCall
{
	ListenKey key;
	SubTransactionId subxact;
	bool is_wanted;
	bool is_undone;
} ListenCall;

static HTAB *listens;
static List *calls; /* in TopTransactionContext, oldest first */

static void
sign_off(Listen *listen)
{
	if (listen->is_signed_on)
		sbmsg_listeners_remove(&listen->key.entity, listen->key.channel, listen->reported_waiters);
	listen->is_signed_on = false;
}

static void
sign_off_at_exit(int code, Datum argument)
{
	HASH_SEQ_STATUS scan;
	Listen *listen;

	LWLockReleaseAll();
	hash_seq_init(&scan, listens);
	while ((listen = hash_seq_search(&scan)) != NULL)
		sign_off(listen);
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
	*call = (ListenCall){{sbmsg_shared_key(MailboxEntity(channel.mailbox)), channel},
						 GetCurrentSubTransactionId(),
						 is_wanted};
	calls = lappend(calls, call);
	MemoryContextSwitchTo(caller);
	return call->key;
}

/* Begins a listen, at commit.  The session's id is NULL unless the channel is that of a session. */
void
sbmsg_listen_begin(Channel channel, const text *session_id)
{
	ListenKey key = record_call(channel, true);
	bool found;
	Listen *listen = hash_search(listens, &key, HASH_ENTER, &found);

	if (!found)
		*listen = (Listen){key};
	if (!listen->is_signed_on)
		sbmsg_listeners_add(channel, session_id);
	listen->is_signed_on = true;
}

/* Ends a listen, if there is one, at commit. */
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
 * Records how many receivers wait behind this connection's listen, at once and until the next
 * report or the listen's end.  Returns false if it does not listen there.
 */
bool
sbmsg_listen_report_waiters(Channel channel, int waiters)
{
	ListenKey key = {sbmsg_shared_key(MailboxEntity(channel.mailbox)), channel};
	Listen *listen = listens ? hash_search(listens, &key, HASH_FIND, NULL) : NULL;

	Assert(waiters >= 0);
	if (listen == NULL || !listen->is_signed_on ||
		!sbmsg_listeners_replace_report(&key.entity, listen->reported_waiters, waiters))
		return false;
	listen->reported_waiters = waiters;
	return true;
}

/* Only a channel's last call counts, so all the calls are read before any is acted on. */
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
			sign_off(listen);
			hash_search(listens, &call->key, HASH_REMOVE, NULL);
		}
		else if (listen != NULL && is_commit && !call->is_undone)
			sbmsg_listeners_activate(&call->key.entity, call->key.channel);
	}
	calls = NIL;
}

/*
 * Subtransactions are numbered as they begin, so the calls to undo are those with no lower number.
 */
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

/* Registers the subject. */
void
sbmsg_listen_init(void)
{
	static Subject subject = {
		.at_transaction_event = at_transaction_event,
		.at_subtransaction_abort = at_subtransaction_abort,
	};

	sbmsg_subject_register(&subject);
}
