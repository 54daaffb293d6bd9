/*
 * budget.h
 *		The bound on what all clients' messages in flight may take: --max-memory.
 *
 * Half is for input and half for output, so that senders and receivers do not
 * hold each other up.  Whoever is about to take more asks first, and if refused
 * is called again when there is room.
 */
#ifndef SBMSG_GATEWAY_BUDGET_H
#define SBMSG_GATEWAY_BUDGET_H

#include "base/bytes.h"

/* A result with no row of this size needs no more room than is reserved for it. */
#define LARGE_ROW_SIZE 2097152

typedef enum Need
{
	NEED_INPUT,

	/*
	 * Messages that have partly arrived can fill the budget, so one account at a time may overdraw
	 * it to finish.
	 */
	NEED_REST_OF_INPUT,

	NEED_OUTPUT,

	/*
	 * To begin a job whose result may be large.  Its reservation, if it has one, was made before.
	 */
	NEED_RESULT,

	/*
	 * A row is in memory three times over while it becomes a message, so one account at a time
	 * reads a large one.
	 */
	NEED_LARGE_ROW,

	NUM_NEEDS
} Need;

typedef struct Holdings
{
	size_t arriving; /* input that only the client can complete */
	size_t in_hand;	 /* input that the database has yet to take */
	size_t buffered; /* input that waits for its transaction to commit */
	size_t reserved; /* for the results of receives */
	size_t unsent;	 /* output that only the client can take */
} Holdings;

typedef struct AccountHandler
{
	/* There may be room.  Called from the event loop; the owner should ask again at once. */
	void (*resume)(void *owner);

	/*
	 * These two are NULL for an account that holds nothing.  The first gives all the bytes ever
	 * read and written.
	 */
	uint64_t (*bytes_moved)(void *owner);

	/*
	 * The client is keeping room that others wait for.  The owner must let go of what is arriving
	 * and unsent.
	 */
	void (*evict)(void *owner);
} AccountHandler;

typedef struct Account Account;

extern Account *account_open(const AccountHandler *handler, void *owner);
extern void account_close(Account *account);

/* Replaces what the account holds. */
extern void account_set(Account *account, Holdings holdings);

/* Whether it may go on.  If not, it waits in line, and resume() follows. */
extern bool account_ask(Account *account, Need need);

/* Lets another account overdraw or read a large row, if this one was doing so. */
extern void account_yield(Account *account);

extern bool account_awaits_input(const Account *account);

/*
 * For those who cannot wait.  It leaves reservations out, since many busy receivers are no
 * shortage.
 */
extern bool budget_has_output_room(void);

/*
 * Open transactions may hold only part of the input's half, so that whoever waits for room never
 * depends on their clients.
 */
extern size_t budget_buffer_limit(void);
extern bool budget_can_buffer(size_t more);

/* In bytes. */
extern size_t budget_in_use(void);

#endif
