/*
 * state.h
 *		What shared memory knows of each handler.
 */
#ifndef SBMSG_HANDLER_STATE_H
#define SBMSG_HANDLER_STATE_H

#include "nodes/pg_list.h"

#include "clock.h"
#include "model/ids.h"
#include "shmem/area.h"

#define MAX_BLAMES 8
#define HANDLER_ERROR_SIZE 256

/* A failed call that the tables know nothing of, since its transaction did not commit. */
typedef struct Blame
{
	int64 identity; /* of the message; zero in an unused place */
	int32 failures; /* so far; only a stream's messages have no count of their own */
	char error[HANDLER_ERROR_SIZE];
} Blame;

/* The copies that a stream's rules make of one row share its number, but must not share blame. */
static inline int64
sbmsg_handler_stream_identity(int64 sequence_number, int64 copy_key)
{
	return sequence_number ^ copy_key;
}

typedef struct HandlerError
{
	TimestampTz at; /* zero if there has been none */
	char message[HANDLER_ERROR_SIZE];
} HandlerError;

/* Guarded by its dshash partition lock, which may be taken inside that of an entity's entry. */
typedef struct HandlerState
{
	SharedKey key;	 /* its id is the mailbox */
	bool is_dropped; /* the entity is gone, and the launcher will free this */

	/* The database's worker asks for one more handler worker with these. */
	TimestampTz wanted_since; /* zero unless one is wanted */
	Oid role;
	int concurrency;

	/* The handler's workers count themselves in these. */
	int running;
	int idle;
	int64 starts;

	/* The launcher sets these. */
	TimestampTz launched_at;
	bool must_make_way;
	int excused; /* workers that it is ending, through no fault of their messages */

	int unshared_calls; /* so many more get a transaction each */
	int64 put_off;		/* the identity of a message that they last until, or zero */
	Blame blames[MAX_BLAMES];
	int next_blame;
	TimestampTz stream_failed_at; /* the start of a stream's retry delay, or zero */
	int64 aborted_calls;		  /* that were blamed for the end of their transactions */
	HandlerError last_error;
	HandlerError trouble; /* the latest error that was not a routine's */
} HandlerState;

extern void sbmsg_handler_state_init(void);
extern HandlerState *sbmsg_handler_state_lock(const SharedKey *key);
extern HandlerState *sbmsg_handler_state_lock_own(MailboxId mailbox);
extern HandlerState *sbmsg_handler_state_lock_existing(const SharedKey *key);
extern void sbmsg_handler_state_unlock(HandlerState *state);
extern void sbmsg_handler_state_delete(HandlerState *state);
extern HandlerState sbmsg_handler_state_read(MailboxId mailbox);
extern List *sbmsg_handler_state_list(void);

/* These take a state that the caller has locked. */
extern void sbmsg_handler_state_note_error(HandlerState *state, const char *message);
extern void sbmsg_handler_state_note_trouble(HandlerState *state, const char *message);
extern void sbmsg_handler_state_stop_sharing(HandlerState *state);
extern void sbmsg_handler_state_put_off(HandlerState *state, int64 identity);
extern bool sbmsg_handler_state_note_taken(HandlerState *state, int64 identity);
extern Blame *sbmsg_handler_state_find_blame(HandlerState *state, int64 identity);
extern void sbmsg_handler_state_blame(HandlerState *state, int64 identity, int32 failures,
									  const char *error);

#endif
