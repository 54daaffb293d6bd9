/*
 * database_state.h
 *		What shared memory remembers of each database's tables and sequences.
 */
#ifndef SBMSG_STORAGE_DATABASE_STATE_H
#define SBMSG_STORAGE_DATABASE_STATE_H

#include "datatype/timestamp.h"

#define MAX_LOADED_TABLES 16
#define NUM_SEQUENCES 2

/* What is known of one of the database's sequences; see storage/sequence.c. */
typedef struct SequenceStatus
{
	bool is_in_step; /* it is known to be past all that is stored */
	int64 floor;	 /* a value that it had reached before something could set it back */
} SequenceStatus;

/* Guarded by the entry's dshash partition lock. */
typedef struct DatabaseState
{
	Oid database;
	TransactionId stamp;					/* xmin of the pg_database row, since oids are reused */
	TimestampTz paused_until;				/* a restore was at work shortly before */
	TimestampTz loaders[MAX_LOADED_TABLES]; /* see restore.c */
	SequenceStatus sequences[NUM_SEQUENCES];
} DatabaseState;

extern DatabaseState *sbmsg_database_state_lock(void);
extern void sbmsg_database_state_unlock(DatabaseState *state);
extern void sbmsg_database_state_doubt_sequences(DatabaseState *state);
extern void sbmsg_database_state_end_restore(DatabaseState *state);
extern bool sbmsg_database_state_has_stamp(TransactionId stamp);
extern void sbmsg_database_state_stamp(TransactionId stamp);
extern void sbmsg_database_state_forget(Oid database);

#endif
