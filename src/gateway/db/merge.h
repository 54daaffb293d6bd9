/*
 * merge.h
 *		Running the like queries of neighbouring jobs as one statement.
 *
 * Starting and ending a statement costs the server more than sending a small
 * message does.  If a merged statement fails, nothing shows which job was at
 * fault.  So its jobs are run again, and a job is merged on its first try only.
 */
#ifndef SBMSG_GATEWAY_MERGE_H
#define SBMSG_GATEWAY_MERGE_H

#include "db/array.h"

/*
 * A statement that does the work of several queries, in order.  Its first parameter
 * is the one that they have in common.  Each of the others is an array, of that
 * parameter of every query.  An array that would hold only NULLs is itself NULL.
 */
typedef struct MergedForm
{
	const char *sql;
	ElementType (*element_type)(int array); /* they are numbered from 0 */
} MergedForm;

/*
 * For a job that may share, and has one query, whose result nobody reads.  The
 * first parameter must be text, and the rest binary.  The form must be a constant.
 */
extern void job_allow_merging(Job *job, const MergedForm *form);

/*
 * How many of these jobs, from the first, should run as one statement.  1 means that it runs as it
 * is.
 */
extern unsigned merge_count(Job *const *jobs, unsigned count);

/* Makes a job without a token, whose only query does the work of these.  The caller frees it. */
extern Job *merge_jobs(Job *const *jobs, unsigned count);

#endif
