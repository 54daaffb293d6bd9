/*
 * outbox.c
 *		The messages that a link has handed to its client, and their settlement.
 *
 * A delivery's tag is its lock token, so nothing of the message is kept here,
 * and any gateway could settle it.
 */
#include "amqp/outbox.h"
#include "amqp/source.h"
#include "amqp/transaction.h"
#include "db/array.h"
#include "sql/outbound.h"
#include "sql/statements.h"

/* Past this, a connection's oldest deliveries are forgotten.  Their locks are not touched. */
#define MAX_UNSETTLED 65536

/* Each message of a range gets its own copy of an outcome that is larger than this. */
#define SMALL_OUTCOME_SIZE 128
#define MAX_OUTCOMES_SIZE (8 * MIB)

/*
 * Completions whose answers nobody awaits are gathered for this long, or until there are this many.
 */
#define GATHERING_MS 10
#define MAX_GATHERED 200

/* A lock is renewed this often within its duration.  The bounds allow for clocks that disagree. */
#define RENEWALS_PER_LOCK 4
#define MIN_RENEWAL_MS 100
#define MAX_RENEWAL_MS 15000

/* How far ahead of ours a client's clock may be when it takes a message for expired. */
#define CLOCK_SLACK_MS 60000

#define MODIFIED_UNDELIVERABLE 1
#define MODIFIED_ANNOTATIONS 2
#define REJECTED_ERROR 0
#define ERROR_INFO 2

static const DeliveryState outcomes[] = {
	[SETTLE_COMPLETE] = DELIVERY_ACCEPTED,	  [SETTLE_ABANDON] = DELIVERY_MODIFIED,
	[SETTLE_RELEASE] = DELIVERY_RELEASED,	  [SETTLE_DEFER] = DELIVERY_MODIFIED,
	[SETTLE_DEAD_LETTER] = DELIVERY_REJECTED,
};

/* The owner of a delivery under a lock. */
typedef struct Lease
{
	Outbox *outbox;
	Delivery *delivery; /* NULL once the link is severed */
	uint8_t lock_token[UUID_SIZE];
	int64_t expires_at;	   /* of the message, in Unix milliseconds; INT64_MAX for never */
	bool is_settling;	   /* then its job frees it */
	DeliveryState outcome; /* that the client asked for */
	bool needs_renewal;	   /* the renewal timer has seen it before */
	GList in_leases;	   /* until it is settling */

	/*
	 * A settlement that waits in a transaction does not make it "settling".  The .NET SDKs do not
	 * wait for a rollback, so the next settlement of the same message may overtake that.
	 */
	Enlistment enlistment;
	SettlementKind enlisted_as;
} Lease;

static void
free_lease(Lease *lease)
{
	queue_leave(&lease->outbox->link->connection->leases, &lease->in_leases);
	enlistment_leave(&lease->enlistment);
	g_free(lease);
}

/* The Java SDK takes any answer but its own kind of outcome for a failure. */
static void
answer(Lease *lease, const Failure *failure)
{
	if (lease->delivery != NULL)
		delivery_settle(lease->delivery, failure ? DELIVERY_REJECTED : lease->outcome, failure);
	free_lease(lease);
}

static bool
is_written(const Lease *lease)
{
	return lease->delivery->message == NULL;
}

/* A client need never settle a message whose lock has lapsed. */
static void
forget_oldest(Connection *connection)
{
	const GList *node = connection->leases.head;
	Failure failure;

	while (node != NULL && connection->leases.length >= MAX_UNSETTLED)
	{
		Lease *lease = node->data;

		node = node->next;
		if (!is_written(lease))
			continue;

		/* A settlement that crossed this on the wire must not pass for a success. */
		failure_set(&failure, FAILURE_MESSAGE_LOCK_LOST,
					"The connection has too many unsettled messages.");
		answer(lease, &failure);
	}
}

/* The tag is the token in the byte order of a .NET Guid. */
static void
send_under_lock(Outbox *outbox, Row row, GByteArray *message)
{
	static const int order[UUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
	Link *link = outbox->link;
	Bytes lock_token = row_bytes(row, OUTBOUND_LOCK_TOKEN);
	Lease *lease = g_new0(Lease, 1);
	uint8_t tag[DELIVERY_TAG_SIZE];

	for (int i = 0; i < UUID_SIZE; i++)
		tag[i] = lock_token.data[order[i]];
	forget_oldest(link->connection);
	queue_join(&link->connection->leases, &lease->in_leases, lease);
	lease->outbox = outbox;
	lease->expires_at =
		row_is_null(row, OUTBOUND_EXPIRES_AT) ? INT64_MAX : row_time(row, OUTBOUND_EXPIRES_AT);
	memcpy(lease->lock_token, lock_token.data, UUID_SIZE);
	lease->delivery = delivery_send(link->endpoint, tag, message, lease);
}

static bool
is_for_jms(const Outbox *outbox)
{
	return outbox->link->connection->dialect == DIALECT_JMS;
}

void
outbox_deliver(Outbox *outbox, Row row)
{
	GByteArray *message = g_byte_array_sized_new(KIB);

	outbound_encode(message, row, OUTBOUND_RECEIVED, outbox->link->connection->dialect);
	send_under_lock(outbox, row, message);

	/* JMS knows of no locks: a message is its consumer's until that settles it or goes. */
	if (is_for_jms(outbox) && !evtimer_pending(outbox->renewal_timer, NULL))
	{
		int64_t left = row_time(row, OUTBOUND_LOCKED_UNTIL) - g_get_real_time() / 1000;

		outbox->renewal_period = CLAMP(left / RENEWALS_PER_LOCK, MIN_RENEWAL_MS, MAX_RENEWAL_MS);
		timer_set(outbox->renewal_timer, outbox->renewal_period);
	}
}

static Bytes
token_of(const Lease *lease)
{
	return (Bytes){lease->lock_token, UUID_SIZE};
}

static void
on_settled(const Job *job, const Failure *failure, void *context)
{
	answer(context, failure);
}

static void
on_completed(const Job *job, const Failure *failure, void *context)
{
	g_autoptr(GPtrArray) leases = context;
	const PGresult *lost = failure ? NULL : job_result(job, 0);
	Row next_lost = {lost, 0};

	for (unsigned i = 0; i < leases->len; i++)
	{
		Lease *lease = leases->pdata[i];
		Failure lock_lost;

		if (lost != NULL && next_lost.number < PQntuples(lost) && row_int(next_lost, 0) == i + 1)
		{
			next_lost.number++;
			failure_set(&lock_lost,
						lease->outbox->is_for_session ? FAILURE_SESSION_LOCK_LOST
													  : FAILURE_MESSAGE_LOCK_LOST,
						"The lock has lapsed, or the message was settled already.");
			answer(lease, &lock_lost);
		}
		else
			answer(lease, failure);
	}
}

static void
submit_completions(Outbox *outbox)
{
	GPtrArray *leases = g_steal_pointer(&outbox->completions);
	GByteArray *tokens;
	Job *job;

	if (leases == NULL)
		return;
	outbox->completions_are_due = false;
	event_del(outbox->gathering_timer);
	tokens = array_new(ELEMENT_UUID);
	for (unsigned i = 0; i < leases->len; i++)
		array_add(tokens, token_of(leases->pdata[i]));

	job = job_new(link_token(outbox->link), on_completed, leases);
	job_query(job, sql_complete_batch);
	job_array(job, tokens);
	job_allow_sharing(job);
	link_submit(outbox->link, job);
}

static void
on_gathered(evutil_socket_t socket, short what, void *outbox)
{
	submit_completions(outbox);
}

/*
 * A commit costs as much as many completions, so those of a client that has settled
 * them itself may wait for more.  A session's do not, so that they come before
 * whatever the client does with the session next.
 */
static void
gather_completion(Outbox *outbox, Lease *lease)
{
	lease->outcome = DELIVERY_ACCEPTED;
	if (outbox->completions == NULL)
	{
		outbox->completions = g_ptr_array_new();
		timer_set(outbox->gathering_timer, GATHERING_MS);
	}
	g_ptr_array_add(outbox->completions, lease);
	if (!lease->delivery->client_has_settled || outbox->is_for_session ||
		outbox->completions->len >= MAX_GATHERED)
	{
		outbox->completions_are_due = true;
		link_wake(outbox->link);
	}
}

void
outbox_take_turn(Outbox *outbox)
{
	if (outbox->completions_are_due)
		submit_completions(outbox);
}

static bool
check_range(const Disposition *disposition, Failure *failure)
{
	size_t size = disposition->state.encoded.size;

	if (size > SMALL_OUTCOME_SIZE && disposition->range_size > MAX_OUTCOMES_SIZE / size)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "So large a change cannot be made to so many messages at once.");
	return true;
}

/*
 * JMS has no deferred messages.  To it "undeliverable here" means that a message has come too
 * often, or has expired in its buffer.  What becomes of an expired one is for its entity to say.
 */
static void
settle_undeliverable(const Lease *lease, Settlement *settlement)
{
	if (lease->expires_at < g_get_real_time() / 1000 + CLOCK_SLACK_MS)
	{
		settlement->kind = SETTLE_ABANDON;
		return;
	}
	settlement->kind = SETTLE_DEAD_LETTER;
	settlement->reason =
		(AmqpValue){.type = AMQP_STRING, .content = bytes_of_string("UndeliverableHere")};
}

static bool
read_outcome(const Lease *lease, const AmqpValue *state, Settlement *settlement, Failure *failure)
{
	if (amqp_is_described_as(state, DELIVERY_ACCEPTED, "amqp:accepted:list"))
		settlement->kind = SETTLE_COMPLETE;
	else if (amqp_is_described_as(state, DELIVERY_RELEASED, "amqp:released:list"))
		settlement->kind = SETTLE_RELEASE;
	else if (amqp_is_described_as(state, DELIVERY_MODIFIED, "amqp:modified:list"))
	{
		settlement->kind =
			amqp_field(state, MODIFIED_UNDELIVERABLE).bits ? SETTLE_DEFER : SETTLE_ABANDON;
		settlement->changes = amqp_field(state, MODIFIED_ANNOTATIONS);
		if (settlement->kind == SETTLE_DEFER && is_for_jms(lease->outbox))
			settle_undeliverable(lease, settlement);
	}
	else if (amqp_is_described_as(state, DELIVERY_REJECTED, "amqp:rejected:list"))
	{
		AmqpValue error = amqp_field(state, REJECTED_ERROR);

		settlement->kind = SETTLE_DEAD_LETTER;
		settlement->changes = amqp_field(&error, ERROR_INFO);
	}
	else
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "The outcome is unknown.");
	return true;
}

static void
submit_settlement(Lease *lease, const Disposition *disposition)
{
	Link *link = lease->outbox->link;
	Job *job = job_new(link_token(link), on_settled, lease);
	Settlement settlement = {0};
	Failure failure;

	if (check_range(disposition, &failure) &&
		read_outcome(lease, &disposition->state, &settlement, &failure) &&
		settlement_add(job, &settlement, token_of(lease), &failure))
	{
		lease->outcome = outcomes[settlement.kind];
		job_allow_sharing(job);
		link_submit(link, job);
	}
	else
	{
		job_free(job);
		answer(lease, &failure);
	}
}

static void
report_enlisted(Lease *lease, const Transaction *transaction, bool settles)
{
	g_autoptr(GByteArray) state = g_byte_array_new();

	transactional_state_put(state, transaction_id(transaction), outcomes[lease->enlisted_as]);
	delivery_report(lease->delivery, bytes_of_array(state), settles);
	if (settles)
		free_lease(lease);
}

static void
on_transaction_committed(const Transaction *transaction, void *lease)
{
	report_enlisted(lease, transaction, true);
}

/*
 * A client that has settled the delivery, as JMS does, has forgotten the message, and expects it
 * again after a rollback.  The Azure SDKs leave it unsettled, and expect to keep the lock.
 */
static void
leave_to_transaction(Lease *lease, Transaction *transaction)
{
	Link *link = lease->outbox->link;

	if (transaction != NULL)
		transaction_abandon_on_rollback(transaction, link_token(link), token_of(lease));
	else
		outbox_give_back(link, SETTLE_ABANDON, token_of(lease));
	answer(lease, NULL);
}

static bool
enlist_outcome(Lease *lease, Transaction *transaction, const AmqpValue *outcome, Failure *failure)
{
	Settlement settlement = {0};
	Job *job;

	if (!read_outcome(lease, outcome, &settlement, failure))
		return false;
	job = job_new(link_token(lease->outbox->link), NULL, NULL);
	if (!settlement_add(job, &settlement, token_of(lease), failure))
	{
		job_free(job);
		return false;
	}
	job_allow_sharing(job);
	if (!transaction_enlist(transaction, job, failure))
		return false;
	lease->enlisted_as = settlement.kind;
	enlistment_join(&lease->enlistment, transaction, on_transaction_committed, lease);
	return true;
}

/*
 * A client repeats the state when it settles a delivery later than it chose the outcome, which may
 * be while the transaction is committing.
 */
static bool
is_repeated(const Lease *lease, const TransactionId *id, const AmqpValue *outcome)
{
	const Transaction *transaction = lease->enlistment.transaction;
	Settlement settlement = {0};
	Failure ignored;

	return transaction != NULL &&
		   memcmp(transaction_id(transaction).data, id->bytes, sizeof(id->bytes)) == 0 &&
		   read_outcome(lease, outcome, &settlement, &ignored) &&
		   settlement.kind == lease->enlisted_as;
}

/* A failure is a plain rejection, since Java takes any transactional state for a success. */
static void
enlist_settlement(Lease *lease, const Disposition *disposition, const TransactionId *id,
				  const AmqpValue *outcome)
{
	const Connection *connection = lease->outbox->link->connection;
	Failure failure;
	bool is_enlisted = is_repeated(lease, id, outcome);
	Transaction *transaction =
		is_enlisted ? lease->enlistment.transaction : transaction_find(connection, id, &failure);

	if (!is_enlisted && transaction != NULL)
		is_enlisted = check_range(disposition, &failure) &&
					  enlist_outcome(lease, transaction, outcome, &failure);
	if (!is_enlisted && transaction != NULL)
		transaction_doom(transaction, &failure);
	if (lease->delivery->client_has_settled)
		leave_to_transaction(lease, transaction);
	else if (is_enlisted)
		report_enlisted(lease, transaction, dialect_settles_before_commit(connection->dialect));
	else if (dialect_releases_after_rollback(connection->dialect))
		delivery_refuse(lease->delivery, &failure);
	else
		answer(lease, &failure);
}

void
outbox_take_disposition(Outbox *outbox, Delivery *delivery, const Disposition *disposition)
{
	Lease *lease = delivery->owner;
	const AmqpValue *state = &disposition->state;
	TransactionId id;
	AmqpValue outcome;

	if (lease->is_settling)
	{
		transaction_doom_named(outbox->link->connection, state);
		return;
	}
	if (transactional_state_read(state, &id, &outcome))
	{
		enlist_settlement(lease, disposition, &id, &outcome);
		return;
	}
	if (state->type == AMQP_NULL ||
		amqp_is_described_as(state, DELIVERY_RECEIVED, "amqp:received:list"))
	{
		/* Settled with no outcome, the message stays locked, and the client awaits no answer. */
		if (delivery->client_has_settled && lease->enlistment.transaction != NULL)
			leave_to_transaction(lease, lease->enlistment.transaction);
		else if (delivery->client_has_settled)
			answer(lease, NULL);
		return;
	}

	lease->is_settling = true;
	enlistment_leave(&lease->enlistment);
	queue_leave(&outbox->link->connection->leases, &lease->in_leases);
	if (amqp_is_described_as(state, DELIVERY_ACCEPTED, "amqp:accepted:list"))
		gather_completion(outbox, lease);
	else
		submit_settlement(lease, disposition);
}

void
outbox_give_back(Link *link, SettlementKind kind, Bytes lock_token)
{
	Job *job = job_new(link_token(link), NULL, NULL);
	Failure never;

	settlement_add(job, &(Settlement){.kind = kind}, lock_token, &never);
	job_allow_sharing(job);
	link_submit(link, job);
}

static bool
has_left_us(const Lease *lease)
{
	const Connection *connection = lease->outbox->link->connection;

	return is_written(lease) &&
		   lease->delivery->end_of_output <=
			   connection->transport->output_total - connection_unwritten(connection);
}

/* Calls the function for each lease of the link, oldest first. */
static void
visit_leases(const Outbox *outbox, void (*visit)(Lease *lease))
{
	const GQueue *queues[] = {&outbox->link->endpoint->unsettled, &outbox->link->endpoint->queued};

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
	{
		for (const GList *node = queues[i]->head; node != NULL; node = node->next)
		{
			const Delivery *delivery = node->data;

			if (delivery->owner != NULL)
				visit(delivery->owner);
		}
	}
}

/*
 * Acts on the locks of the leases that "collect" adds, in one job.  Returns false if there are
 * none.
 */
static bool
submit_for_leases(Outbox *outbox, void (*collect)(Lease *lease), const char *action,
				  JobCallback callback)
{
	g_autoptr(GByteArray) tokens = array_new(ELEMENT_UUID);
	Job *job;

	outbox->collected = tokens;
	visit_leases(outbox, collect);
	outbox->collected = NULL;
	if (array_length(tokens) == 0)
		return false;
	job = job_new(link_token(outbox->link), callback, outbox);
	job_query(job, sql_on_live_locks);
	job_text(job, action);
	job_array(job, g_steal_pointer(&tokens));
	link_submit(outbox->link, job);
	return true;
}

/* Most are settled within one period, and those cost nothing. */
static void
collect_to_renew(Lease *lease)
{
	if (lease->needs_renewal && !lease->is_settling)
		array_add(lease->outbox->collected, token_of(lease));
	lease->needs_renewal = true;
}

static void
on_renewed(const Job *job, const Failure *failure, void *outbox)
{
	((Outbox *) outbox)->is_renewing = false;
}

static void
on_renewal_due(evutil_socket_t socket, short what, void *argument)
{
	Outbox *outbox = argument;
	const Endpoint *endpoint = outbox->link->endpoint;

	if (!outbox->is_renewing)
		outbox->is_renewing = submit_for_leases(outbox, collect_to_renew, "renew", on_renewed);
	if (endpoint->unsettled.length > 0 || endpoint->queued.length > 0)
		timer_set(outbox->renewal_timer, outbox->renewal_period);
}

static void
collect_left_unsettled(Lease *lease)
{
	if (!lease->is_settling && lease->enlistment.transaction == NULL && has_left_us(lease))
		array_add(lease->outbox->collected, token_of(lease));
}

/*
 * JMS asks for an outcome that counts, which is right after a crash.  But when it closes, it has
 * settled all that the application saw, and the rest was only prefetched.
 */
static void
apply_default_outcome(Outbox *outbox)
{
	const Endpoint *endpoint = outbox->link->endpoint;
	AmqpValue source = endpoint_field(endpoint, ATTACH_SOURCE);
	bool is_orderly = endpoint->client_has_left || endpoint->session->transport->client_has_closed;
	SettlementKind kind;

	if (outbox->is_for_session || !source_default_outcome(&source, &kind))
		return;
	submit_for_leases(
		outbox, collect_left_unsettled,
		kind == SETTLE_RELEASE || (is_for_jms(outbox) && is_orderly) ? "release" : "abandon", NULL);
}

/*
 * Without a default outcome, what the client may have keeps its lock, since it can still settle
 * that by other means.  A session's messages go back uncounted when it is closed; after a crash
 * they must count, or one that kills its consumer would do so for ever.
 */
static void
give_back_at_end(Lease *lease)
{
	Outbox *outbox = lease->outbox;

	if (lease->is_settling)
		return;
	if (!outbox->is_for_session && !has_left_us(lease))
		outbox_give_back(outbox->link, SETTLE_RELEASE, token_of(lease));
	else if (outbox->is_for_session && outbox->link->client_has_crashed && has_left_us(lease))
		outbox_give_back(outbox->link, SETTLE_ABANDON, token_of(lease));
}

void
outbox_end(Outbox *outbox)
{
	event_del(outbox->renewal_timer);
	submit_completions(outbox);
	apply_default_outcome(outbox);
	visit_leases(outbox, give_back_at_end);
}

static void
forget_delivery(Lease *lease)
{
	lease->delivery = NULL;
	if (!lease->is_settling)
		free_lease(lease);
}

void
outbox_sever(Outbox *outbox)
{
	visit_leases(outbox, forget_delivery);
}

void
outbox_init(Outbox *outbox, Link *link, bool is_for_session)
{
	*outbox = (Outbox){.link = link, .is_for_session = is_for_session};
	outbox->gathering_timer = evtimer_new(event_loop, on_gathered, outbox);
	outbox->renewal_timer = evtimer_new(event_loop, on_renewal_due, outbox);
}

void
outbox_destroy(Outbox *outbox)
{
	g_assert(outbox->completions == NULL);
	event_free(outbox->gathering_timer);
	event_free(outbox->renewal_timer);
}
