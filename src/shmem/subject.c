/*
 * subject.c
 *		How a subject keeps state in shared memory, and hears of transactions.
 */
#include "postgres.h"

#include "shmem/subject.h"

SubjectList sbmsg_subjects;

/*
 * Adds a subject to the end of the list, and assigns its parts.  Call only while the
 * library is being loaded: every process must arrive at the same layout.
 */
void
sbmsg_subject_register(Subject *subject)
{
	Subject **link = &sbmsg_subjects.first;

	Assert(subject->pending_size == 0 || subject->merge != NULL);
	while (*link != NULL)
	{
		Assert(*link != subject);
		link = &(*link)->next;
	}
	*link = subject;
	subject->shared_offset = sbmsg_subjects.shared_size;
	subject->pending_offset = sbmsg_subjects.pending_size;
	sbmsg_subjects.shared_size += MAXALIGN(subject->shared_size);
	sbmsg_subjects.pending_size += MAXALIGN(subject->pending_size);
}
