/*
 * progress.c
 *		Says which entity a task is working on, in the log and to sb.health().
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "schedule/process.h"
#include "storage/cache.h"
#include "worker/progress.h"

/* A copy, since a task may drop its entity.  It is in TopTransactionContext. */
static const char *entity_path;

static void
name_entity(void *argument)
{
	if (entity_path != NULL)
		errcontext("sbmsg worker serving \"%s\"", entity_path);
}

/* Call inside a task's transaction.  The context must last until sbmsg_progress_end(). */
void
sbmsg_progress_begin(ErrorContextCallback *context)
{
	entity_path = NULL;
	*context = (ErrorContextCallback){error_context_stack, name_entity};
	error_context_stack = context;
}

/* Moves a task's position to an entity, which is blamed for any error or delay from here on. */
void
sbmsg_progress_set_entity(Store *store, Task *task, EntityId id)
{
	const Entity *entity;

	entity_path = NULL;
	sbmsg_schedule_report_task(id);
	task->position.entity = id;
	entity = sbmsg_cache_entity_by_id(store, id);
	if (entity != NULL)
		entity_path = MemoryContextStrdup(TopTransactionContext, entity->path);
}

/* Call before the transaction ends. */
void
sbmsg_progress_end(const ErrorContextCallback *context)
{
	Assert(error_context_stack == context);
	error_context_stack = context->previous;
}
