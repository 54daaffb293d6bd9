/*
 * budget.c
 *		The bound on what all clients' messages in flight may take: --max-memory.
 *
 * Waiting alone would let a few clients that have stopped reading, or have
 * stopped in the middle of a message, keep the room for ever.  So while anybody
 * waits, the clients are inspected, and the largest of the stalled are evicted.
 */
#include "base/budget.h"
#include "base/program.h"
#include "base/queue.h"

/* A client that moves less than this between two inspections has stalled. */
#define INSPECTION_MS 5000
#define MIN_PROGRESS (256 * KIB)

#define LOG_INTERVAL G_TIME_SPAN_MINUTE

struct Account
{
	const AccountHandler *handler;
	void *owner;
	Holdings holdings;
	bool was_inspected; /* while it held something */
	uint64_t moved_then;
	GList in_accounts;
	GList in_lines[NUM_NEEDS];
};

static GQueue accounts;
static Holdings total;
static GQueue lines[NUM_NEEDS];
static Account *privileged[NUM_NEEDS]; /* for the needs that one account at a time may have met */
static struct event *resumption;
static struct event *inspection;

static size_t
half(void)
{
	return (size_t) settings.max_memory * MIB / 2;
}

static size_t
input_in_use(void)
{
	return total.arriving + total.in_hand + total.buffered;
}

static bool
has_input_room(void)
{
	return input_in_use() < half();
}

size_t
budget_buffer_limit(void)
{
	return half() / 2;
}

bool
budget_can_buffer(size_t more)
{
	return total.buffered + more <= budget_buffer_limit();
}

bool
budget_has_output_room(void)
{
	return total.unsent < half();
}

size_t
budget_in_use(void)
{
	return input_in_use() + total.reserved + total.unsent;
}

static bool
can_meet(Need need)
{
	switch (need)
	{
		case NEED_INPUT:
			return has_input_room();
		case NEED_REST_OF_INPUT:
			return has_input_room() || privileged[need] == NULL;
		case NEED_OUTPUT:
			return total.reserved + total.unsent < half();
		case NEED_RESULT:
			return budget_has_output_room();
		default:
			/*
			 * Reservations do not count, since their receives may be waiting for this row's
			 * database connection.
			 */
			return budget_has_output_room() && privileged[need] == NULL;
	}
}

/*
 * A wait for other receives to end, or for another large row to be read, is short and no shortage.
 */
static void
log_shortage(Need need)
{
	static int64_t quiet_until;
	bool is_output = need != NEED_INPUT && need != NEED_REST_OF_INPUT;

	if ((is_output && total.unsent < half() / 2) || g_get_monotonic_time() < quiet_until)
		return;
	quiet_until = g_get_monotonic_time() + LOG_INTERVAL;
	log_line(
		"%s must wait for memory: %zu MiB are arriving or being stored, and %zu MiB are unsent; "
		"--max-memory allows %zu MiB of each",
		is_output ? "receivers" : "senders", input_in_use() / MIB, total.unsent / MIB,
		half() / MIB);
}

/* A wait that began as a short one may have become a shortage. */
static void
resume_soon_if_possible(void)
{
	for (Need need = 0; need < NUM_NEEDS; need++)
	{
		if (lines[need].length > 0 && can_meet(need))
			event_active(resumption, 0, 0);
		else if (lines[need].length > 0)
			log_shortage(need);
	}
}

/* Work that has begun goes first, so the needs are served from last to first. */
static void
resume_waiters(evutil_socket_t socket, short what, void *argument)
{
	for (Need need = NUM_NEEDS; need-- > 0;)
	{
		while (lines[need].length > 0 && can_meet(need))
		{
			Account *account = g_queue_peek_head(&lines[need]);

			queue_leave(&lines[need], &account->in_lines[need]);
			account->handler->resume(account->owner);
		}
	}
}

bool
account_awaits_input(const Account *account)
{
	return account->in_lines[NEED_INPUT].data != NULL ||
		   account->in_lines[NEED_REST_OF_INPUT].data != NULL;
}

/* What is arriving is not the client's fault while we do not read it. */
static size_t
stalled_input(const Account *account)
{
	return account_awaits_input(account) || account->holdings.in_hand > 0
			   ? 0
			   : account->holdings.arriving;
}

static size_t
stalled_output(const Account *account)
{
	return account->holdings.unsent;
}

/*
 * Evicts the largest of the stalled, until together they have less than half of their side of the
 * budget.
 */
static void
evict_largest(GPtrArray *stalled, size_t (*size_of)(const Account *account))
{
	for (;;)
	{
		Account *largest = NULL;
		size_t sum = 0;

		for (unsigned i = 0; i < stalled->len; i++)
		{
			sum += size_of(stalled->pdata[i]);
			if (largest == NULL || size_of(stalled->pdata[i]) > size_of(largest))
				largest = stalled->pdata[i];
		}
		if (largest == NULL || sum < half() / 2)
			return;
		g_ptr_array_remove_fast(stalled, largest);
		largest->handler->evict(largest->owner);
	}
}

/*
 * Notes how far each client has got.  Returns a new array of the accounts that have stalled since
 * the last time.
 */
static GPtrArray *
measure_progress(void)
{
	GPtrArray *stalled = g_ptr_array_new();

	for (const GList *node = accounts.head; node != NULL; node = node->next)
	{
		Account *account = node->data;
		bool holds = stalled_input(account) + stalled_output(account) > 0;
		uint64_t moved = holds ? account->handler->bytes_moved(account->owner) : 0;

		if (holds && account->was_inspected && moved - account->moved_then < MIN_PROGRESS)
			g_ptr_array_add(stalled, account);
		account->was_inspected = holds;
		account->moved_then = moved;
	}
	return stalled;
}

static void
inspect(evutil_socket_t socket, short what, void *argument)
{
	g_autoptr(GPtrArray) stalled = measure_progress();
	bool lacks_input = lines[NEED_INPUT].length + lines[NEED_REST_OF_INPUT].length > 0;
	bool lacks_output =
		lines[NEED_OUTPUT].length + lines[NEED_RESULT].length + lines[NEED_LARGE_ROW].length > 0;
	Account *overdrawing = privileged[NEED_REST_OF_INPUT];

	/* However little this one has, the others cannot finish their messages before it does. */
	if (lacks_input && overdrawing != NULL && stalled_input(overdrawing) > 0 &&
		g_ptr_array_remove(stalled, overdrawing))
		overdrawing->handler->evict(overdrawing->owner);
	if (lacks_input)
		evict_largest(stalled, stalled_input);
	if (lacks_output)
		evict_largest(stalled, stalled_output);
	if (lacks_input || lacks_output)
		timer_set(inspection, INSPECTION_MS);
}

bool
account_ask(Account *account, Need need)
{
	if (privileged[need] == account)
		return true;
	if (can_meet(need))
	{
		if (need == NEED_LARGE_ROW || (need == NEED_REST_OF_INPUT && !has_input_room()))
			privileged[need] = account;
		return true;
	}

	queue_join(&lines[need], &account->in_lines[need], account);
	log_shortage(need);
	if (!evtimer_pending(inspection, NULL))
	{
		g_ptr_array_unref(measure_progress());
		timer_set(inspection, INSPECTION_MS);
	}
	return false;
}

void
account_yield(Account *account)
{
	for (Need need = 0; need < NUM_NEEDS; need++)
	{
		if (privileged[need] == account)
			privileged[need] = NULL;
	}
	resume_soon_if_possible();
}

void
account_set(Account *account, Holdings holdings)
{
	total.arriving += holdings.arriving - account->holdings.arriving;
	total.in_hand += holdings.in_hand - account->holdings.in_hand;
	total.buffered += holdings.buffered - account->holdings.buffered;
	total.reserved += holdings.reserved - account->holdings.reserved;
	total.unsent += holdings.unsent - account->holdings.unsent;
	account->holdings = holdings;
	resume_soon_if_possible();
}

Account *
account_open(const AccountHandler *handler, void *owner)
{
	Account *account = g_new0(Account, 1);

	if (resumption == NULL)
	{
		resumption = event_new(event_loop, -1, 0, resume_waiters, NULL);
		inspection = evtimer_new(event_loop, inspect, NULL);
	}
	account->handler = handler;
	account->owner = owner;
	queue_join(&accounts, &account->in_accounts, account);
	return account;
}

void
account_close(Account *account)
{
	for (Need need = 0; need < NUM_NEEDS; need++)
		queue_leave(&lines[need], &account->in_lines[need]);
	queue_leave(&accounts, &account->in_accounts);
	account_set(account, (Holdings){0});
	account_yield(account);
	g_free(account);
}
