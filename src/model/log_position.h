/*
 * log_position.h
 *		How far somebody has read a topic's log.
 */
#ifndef SBMSG_MODEL_LOG_POSITION_H
#define SBMSG_MODEL_LOG_POSITION_H

/* The rows of one sender, between two numbers, that a reader could not see when it came to them. */
typedef struct LogGap
{
	int64 sender;
	int64 first;
	int64 last;
} LogGap;

/* The "next" of a position that has nothing left to read but its gaps.  No row has this number. */
#define END_OF_LOG PG_INT64_MAX

/*
 * Some of the copies that rules make of one row, each by its key; see stream/select.h.  The keys
 * are in ascending order, and never change, so positions may share them.
 */
typedef struct CopySet
{
	int count;
	const int64 *keys;
} CopySet;

/* All zeros is the start of the log. */
typedef struct LogPosition
{
	int64 next; /* each row with a lower number has been read, but for the following */

	/* A row from which rules make several copies, of which a batch took only these. */
	int64 unfinished; /* or zero */
	CopySet copies_done;

	int gap_count;
	LogGap *gaps; /* at most one for each sender, in no order */
} LogPosition;

extern bool sbmsg_copy_set_has(CopySet set, int64 key);
extern CopySet sbmsg_copy_set_add(CopySet set, const int64 *keys, int count);

extern void sbmsg_log_position_finish_row(LogPosition *position);
extern LogGap *sbmsg_log_position_gap(const LogPosition *position, int64 sender);
extern bool sbmsg_log_position_is_before(const LogPosition *position, int64 number, int64 sender);
extern int64 sbmsg_log_position_lowest(const LogPosition *position);
extern void sbmsg_log_position_add_gap(LogPosition *position, LogGap gap);
extern void sbmsg_log_position_drop_empty_gaps(LogPosition *position);
extern void sbmsg_log_position_skip_to(LogPosition *position, int64 number);
extern void sbmsg_log_position_hold_back(LogPosition *position, const LogPosition *other);
extern void sbmsg_log_position_catch_up(LogPosition *position, const LogPosition *other);
extern LogPosition sbmsg_log_position_copy(const LogPosition *position);
extern bool sbmsg_log_position_equal(const LogPosition *a, const LogPosition *b);

#endif
