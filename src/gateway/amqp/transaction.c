/*
 * transaction.c
 *		A client's AMQP transaction: the work that waits for its commit.
 */
#include <openssl/rand.h>

#include "amqp/transaction.h"

#include "db/watch.h"
#include "sql/settlement.h"

/* About what an Unsettled takes, besides its token. */
#define UNSETTLED_OVERHEAD 64

/* A message that the client has forgotten, and expects to get again after a rollback. */
typedef struct Unsettled
{
	uint8_t lock_token[UUID_SIZE];
	char token[];
} Unsettled;

struct Transaction
{
	TransactionId id;
	Link *coordinator;
	GQueue *begun; /* its coordinator's open transactions; NULL once it is ending */
	GList in_begun;
	Failure *doom; /* why it cannot commit, or NULL */
	int awaited_pieces;

	/* An idle transaction has none of these. */
	Job *work;
	GHashTable *destinations; /* the paths that it sends to */
	GQueue to_abandon;		  /* of Unsettled */
	GQueue enlistments;
	struct event *timer;
	size_t size; /* its part of the connection's buffered_size */

	/* While it ends. */
	Ending ending;
	int unfinished_jobs;
	EndCallback callback;
	void *context;
};

/* Ids are random, so any of their bytes will do. */
static guint
hash_id(const void *id)
{
	guint hash;

	memcpy(&hash, id, sizeof(hash));
	return hash;
}

static gboolean
ids_are_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(TransactionId)) == 0;
}

/*
 * A client that has lost its connection may name an old transaction on a new one, even to another
 * gateway.  A counted id could then be that of a new transaction.  Nor may an id be foreseen, as
 * GLib's random numbers can: a piece that is on its way relies on an unknown id staying unknown.
 */
static void
draw_id(TransactionId *id)
{
	if (RAND_bytes(id->bytes, sizeof(id->bytes)) != 1)
		g_error("could not draw random bytes");
}

Transaction *
transaction_begin(Link *coordinator, GQueue *begun, Failure *failure)
{
	Connection *connection = coordinator->connection;
	Transaction *transaction;

	if (connection->transactions == NULL)
		connection->transactions = g_hash_table_new(hash_id, ids_are_equal);
	if (g_hash_table_size(connection->transactions) >= (unsigned) settings.max_links)
	{
		failure_set(failure, FAILURE_LIMIT_EXCEEDED,
					"A connection may have at most %d open transactions.", settings.max_links);
		return NULL;
	}
	transaction = g_new0(Transaction, 1);
	transaction->coordinator = coordinator;
	transaction->begun = begun;
	queue_join(begun, &transaction->in_begun, transaction);
	draw_id(&transaction->id);
	g_hash_table_insert(connection->transactions, &transaction->id, transaction);
	return transaction;
}

Bytes
transaction_id(const Transaction *transaction)
{
	return (Bytes){transaction->id.bytes, sizeof(transaction->id.bytes)};
}

Transaction *
transaction_find(const Connection *connection, const TransactionId *id, Failure *failure)
{
	Transaction *transaction =
		connection->transactions ? g_hash_table_lookup(connection->transactions, id) : NULL;

	if (transaction == NULL)
		failure_set(failure, FAILURE_UNKNOWN_TRANSACTION,
					"The connection has no such transaction. It may have ended, or have been "
					"rolled back when its coordinator's link was closed.");
	return transaction;
}

static void
set_size(Transaction *transaction, size_t size)
{
	Connection *connection = transaction->coordinator->connection;

	connection->buffered_size += size - transaction->size;
	transaction->size = size;
	connection_update_account(connection);
}

static void
drop_work(Transaction *transaction)
{
	if (transaction->work == NULL)
		return;
	set_size(transaction, transaction->size - job_size(transaction->work));
	g_clear_pointer(&transaction->work, job_free);
	g_clear_pointer(&transaction->destinations, g_hash_table_unref);
}

/*
 * Its messages are not abandoned yet.  They would come straight back to the same client, which
 * would settle them in this transaction again, until they had used up their deliveries.
 */
void
transaction_doom(Transaction *transaction, const Failure *failure)
{
	if (transaction->doom == NULL)
		transaction->doom = g_memdup2(failure, sizeof(*failure));
	drop_work(transaction);
}

void
transaction_doom_named(const Connection *connection, const AmqpValue *state)
{
	Transaction *transaction;
	TransactionId id;
	Failure failure;

	if (!transactional_state_read(state, &id, NULL) ||
		(transaction = transaction_find(connection, &id, &failure)) == NULL)
		return;
	failure_set(&failure, FAILURE_NOT_ALLOWED,
				"Some of its work was for a link that had failed, or for a message that was "
				"settled already.");
	transaction_doom(transaction, &failure);
}

static void on_job_ended(const Job *job, const Failure *failure, void *context);

/*
 * Each message has a job of its own, since some of the locks may have lapsed.  The transaction must
 * outlast the jobs if it awaits them.
 */
static void
abandon_messages(Transaction *transaction, bool awaits)
{
	Unsettled *message;

	while ((message = g_queue_pop_head(&transaction->to_abandon)) != NULL)
	{
		Job *job = job_new(message->token, awaits ? on_job_ended : NULL, transaction);
		Failure never;

		settlement_add(job, &(Settlement){.kind = SETTLE_ABANDON},
					   (Bytes){message->lock_token, UUID_SIZE}, &never);
		job_allow_sharing(job);
		link_submit(transaction->coordinator, job);
		transaction->unfinished_jobs += awaits;
		g_free(message);
	}
}

static void
on_timeout(evutil_socket_t socket, short what, void *argument)
{
	Transaction *transaction = argument;
	Failure failure;

	failure_set(&failure, FAILURE_TRANSACTION_TIMEOUT,
				"It was still open %d s after its first operation (--transaction-timeout).",
				settings.transaction_timeout);
	transaction_doom(transaction, &failure);
	abandon_messages(transaction, false);
	set_size(transaction, 0);
}

/* Whatever makes a transaction hold memory also starts its time, unless it is ending. */
static void
start_timer(Transaction *transaction)
{
	if (transaction->begun == NULL)
		return;
	if (transaction->timer == NULL)
		transaction->timer = evtimer_new(event_loop, on_timeout, transaction);
	if (!evtimer_pending(transaction->timer, NULL))
		timer_set(transaction->timer, (int64_t) settings.transaction_timeout * 1000);
}

/* Nobody waits for this room, since only a client can free it, and may be waiting itself. */
static bool
check_room(const Transaction *transaction, size_t more, Failure *failure)
{
	size_t limit = budget_buffer_limit() / 2;

	if (transaction->coordinator->connection->buffered_size + more > limit)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "A connection's open transactions may hold at most %zu MiB, which is an "
						   "eighth of --max-memory. Commit more often.",
						   limit / MIB);
	if (!budget_can_buffer(more))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "All clients' open transactions may hold at most %zu MiB, which is a "
						   "quarter of --max-memory. Try again later.",
						   budget_buffer_limit() / MIB);
	return true;
}

/* A client may retry an operation that failed as busy, so a rollback is never called that. */
static bool
check_not_doomed(const Transaction *transaction, Failure *failure)
{
	const Failure *doom = transaction->doom;
	g_autofree char *cause = NULL;

	if (doom == NULL)
		return true;
	cause = failure_describe(doom);
	return failure_set(failure,
					   doom->kind == FAILURE_TRANSACTION_TIMEOUT ? doom->kind : FAILURE_ROLLED_BACK,
					   "The transaction was rolled back (%s): %s", failure_condition(doom), cause);
}

static void on_committed(const Job *job, const Failure *failure, void *context);

bool
transaction_enlist(Transaction *transaction, Job *job, Failure *failure)
{
	size_t size_before;

	g_assert(transaction->begun != NULL);
	if (!check_not_doomed(transaction, failure) || !check_room(transaction, job_size(job), failure))
	{
		job_free(job);
		transaction_doom(transaction, failure);
		return false;
	}
	if (transaction->work == NULL)
		transaction->work = job_new_without_token(on_committed, transaction);
	size_before = job_size(transaction->work);
	job_append(transaction->work, job);
	set_size(transaction, transaction->size + job_size(transaction->work) - size_before);
	start_timer(transaction);
	return true;
}

void
transaction_await_piece(Transaction *transaction)
{
	transaction->awaited_pieces++;
}

void
transaction_stop_awaiting(Transaction *transaction)
{
	g_assert(transaction->awaited_pieces > 0);
	transaction->awaited_pieces--;
}

void
transaction_note_send(Transaction *transaction, const char *entity)
{
	if (transaction->destinations == NULL)
		transaction->destinations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!g_hash_table_contains(transaction->destinations, entity))
		g_hash_table_add(transaction->destinations, g_strdup(entity));
}

void
transaction_abandon_on_rollback(Transaction *transaction, const char *token, Bytes lock_token)
{
	size_t token_size = strlen(token) + 1;
	Unsettled *message;
	Failure ignored;

	if (!check_room(transaction, UNSETTLED_OVERHEAD + token_size, &ignored))
		return;
	message = g_malloc(sizeof(Unsettled) + token_size);
	memcpy(message->lock_token, lock_token.data, UUID_SIZE);
	memcpy(message->token, token, token_size);
	g_queue_push_tail(&transaction->to_abandon, message);
	set_size(transaction, transaction->size + UNSETTLED_OVERHEAD + token_size);
	start_timer(transaction);
}

void
enlistment_join(Enlistment *enlistment, Transaction *transaction, CommitCallback committed,
				void *owner)
{
	enlistment_leave(enlistment);
	*enlistment = (Enlistment){.transaction = transaction, .committed = committed, .owner = owner};
	queue_join(&transaction->enlistments, &enlistment->in_transaction, enlistment);
}

void
enlistment_leave(Enlistment *enlistment)
{
	if (enlistment->transaction != NULL)
		queue_leave(&enlistment->transaction->enlistments, &enlistment->in_transaction);
	enlistment->transaction = NULL;
}

static void
finish_if_done(Transaction *transaction)
{
	Failure failure;
	bool has_failed;

	if (transaction->unfinished_jobs > 0)
		return;
	has_failed = !check_not_doomed(transaction, &failure);
	if (transaction->ending == ENDING_IN_DOUBT)
		failure_set(&failure, FAILURE_INTERNAL,
					"The connection to the database was lost, so it is unknown whether the "
					"transaction has committed. Either all of it has, or none.");
	if (transaction->callback != NULL)
		transaction->callback(transaction->ending, has_failed ? &failure : NULL,
							  transaction->context);
	g_free(transaction->doom);
	g_free(transaction);
}

static void
on_job_ended(const Job *job, const Failure *failure, void *context)
{
	Transaction *transaction = context;

	transaction->unfinished_jobs--;
	finish_if_done(transaction);
}

static void
wake_receivers(void *entity, void *value, void *context)
{
	watches_note_send(entity);
}

/* In doubt its messages are abandoned too, which does nothing if it has committed. */
static void
conclude(Transaction *transaction, Ending ending)
{
	Enlistment *enlistment;

	transaction->ending = ending;
	while ((enlistment = g_queue_peek_head(&transaction->enlistments)) != NULL)
	{
		enlistment_leave(enlistment);
		if (ending == ENDING_COMMITTED)
			enlistment->committed(transaction, enlistment->owner);
	}
	if (ending != ENDING_COMMITTED)
		abandon_messages(transaction, true);
	else if (transaction->destinations != NULL)
		g_hash_table_foreach(transaction->destinations, wake_receivers, NULL);
	g_queue_clear_full(&transaction->to_abandon, g_free);
	g_clear_pointer(&transaction->destinations, g_hash_table_unref);
	set_size(transaction, 0);
	finish_if_done(transaction);
}

static void
on_committed(const Job *job, const Failure *failure, void *context)
{
	if (failure == NULL)
		conclude(context, ENDING_COMMITTED);
	else
	{
		transaction_doom(context, failure);
		conclude(context, job_is_in_doubt(job) ? ENDING_IN_DOUBT : ENDING_ROLLED_BACK);
	}
}

void
transaction_end(Transaction *transaction, Link *coordinator, bool commits, EndCallback callback,
				void *context)
{
	Failure failure;

	g_hash_table_remove(coordinator->connection->transactions, &transaction->id);
	queue_leave(g_steal_pointer(&transaction->begun), &transaction->in_begun);
	g_clear_pointer(&transaction->timer, event_free);
	transaction->coordinator = coordinator;
	transaction->callback = callback;
	transaction->context = context;
	if (transaction->awaited_pieces > 0)
	{
		failure_set(&failure, FAILURE_NOT_ALLOWED, "Some of its work had not arrived in full.");
		transaction_doom(transaction, &failure);
	}

	if (!commits)
	{
		/* A rollback succeeds, whatever would have kept it from committing. */
		drop_work(transaction);
		g_clear_pointer(&transaction->doom, g_free);
		conclude(transaction, ENDING_ROLLED_BACK);
	}
	else if (transaction->work == NULL)
		conclude(transaction, transaction->doom ? ENDING_ROLLED_BACK : ENDING_COMMITTED);
	else
	{
		g_assert(transaction->doom == NULL);
		set_size(transaction, transaction->size - job_size(transaction->work));
		link_submit(coordinator, g_steal_pointer(&transaction->work));
	}
}
