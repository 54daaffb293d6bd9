/*
 * merge.c
 *		Running the like queries of neighbouring jobs as one statement.
 */
#include "db/merge.h"

#include "base/program.h"
#include "db/query.h"

/* Taking the arrays apart has a cost of its own, which fewer jobs do not repay. */
#define MIN_MERGED_JOBS 3

/* Merging copies the parameters, which for a large job costs more than a statement does. */
#define MAX_MERGED_JOB_SIZE (16 * KIB)

void
job_allow_merging(Job *job, const MergedForm *form)
{
	g_assert(job->may_share && job->queries->len == 2);
	if (job->size <= MAX_MERGED_JOB_SIZE)
		job->merged_form = form;
}

/* The first query is the one that puts the token in force. */
static const Query *
own_query(const Job *job)
{
	return job->queries->pdata[1];
}

static bool
can_merge(const Job *first, const Job *job)
{
	return job->merged_form != NULL && job->merged_form == first->merged_form &&
		   !job->was_rolled_back && strcmp(job->token, first->token) == 0 &&
		   strcmp(own_query(job)->values[0], own_query(first)->values[0]) == 0;
}

unsigned
merge_count(Job *const *jobs, unsigned count)
{
	unsigned alike = 0;

	while (alike < count && can_merge(jobs[0], jobs[alike]))
		alike++;
	return alike >= MIN_MERGED_JOBS ? alike : 1;
}

static Bytes
parameter_of(const Job *job, int parameter)
{
	const Query *query = own_query(job);

	return (Bytes){(const uint8_t *) query->values[parameter], query->lengths[parameter]};
}

static void
add_array(Job *merged, Job *const *jobs, unsigned count, int parameter)
{
	bool has_value = false;
	GByteArray *array;

	for (unsigned i = 0; i < count && !has_value; i++)
		has_value = parameter_of(jobs[i], parameter).data != NULL;
	if (!has_value)
	{
		job_binary(merged, (Bytes){0});
		return;
	}
	array = array_new(jobs[0]->merged_form->element_type(parameter - 1));
	for (unsigned i = 0; i < count; i++)
		array_add(array, parameter_of(jobs[i], parameter));
	job_array(merged, array);
}

Job *
merge_jobs(Job *const *jobs, unsigned count)
{
	const Query *first = own_query(jobs[0]);
	Job *merged = job_new_without_token(NULL, NULL);

	job_query(merged, jobs[0]->merged_form->sql);
	job_text(merged, first->values[0]);
	for (int parameter = 1; parameter < first->count; parameter++)
		add_array(merged, jobs, count, parameter);
	return merged;
}
