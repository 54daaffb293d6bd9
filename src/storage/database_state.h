/*
 * database_state.h
 *		What shared memory remembers of each database's tables and sequences.
 */
#ifndef SBMSG_STORAGE_DATABASE_STATE_H
#define SBMSG_STORAGE_DATABASE_STATE_H

#include "datatype/timestamp.h"

#include "storage/range_set.h"

#define MAX_LOADED_TABLES 16
#define NUM_SEQUENCES 2
#define MAX_TOMBSTONE_RANGES 32

/* What is known of one of the database's sequences; see sequence.c. */
typedef struct SequenceStatus
{
	bool is_in_step; /* it is known to be past all that is stored */
	int64 floor;	 /* a value that it had reached before something could set it back */
} SequenceStatus;

/* Guarded by the entry's dshash partition lock. */
typedef struct DatabaseState
{
	Oid database;
	TransactionId row_xmin;					/* of the pg_database row; oids are reused */
	TimestampTz paused_until;				/* the worker waits for a restore until then */
	TimestampTz loaders[MAX_LOADED_TABLES]; /* see restore.c */
	SequenceStatus sequences[NUM_SEQUENCES];

	/* Where the worker may have rows to clear away; see body.c and tombstone.c. */
	RANGE_SET(MAX_RANGES)
	released_bodies;
	RANGE_SET(MAX_TOMBSTONE_RANGES)
	unsealed_tombstones;
	RANGE_SET(MAX_TOMBSTONE_RANGES)
	sealed_tombstones;
	uint64 awaited_seal; /* sealed ones are left alone until the horizon has passed this xid */
} DatabaseState;

extern DatabaseState *sbmsg_database_state_lock(void);
extern void sbmsg_database_state_unlock(DatabaseState *state);
extern void sbmsg_database_state_doubt_sequences(DatabaseState *state);
extern void sbmsg_database_state_reset_ranges(DatabaseState *state);
extern void sbmsg_database_state_end_restore(DatabaseState *state);
extern bool sbmsg_database_state_has_identity(TransactionId row_xmin);
extern void sbmsg_database_state_set_identity(TransactionId row_xmin);
extern void sbmsg_database_state_forget(Oid database);

#endif
