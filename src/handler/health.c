/*
 * health.c
 *		What keeps a database's handlers from running.
 */
#include "postgres.h"

#include "handler/health.h"
#include "handler/launch.h"
#include "handler/routine.h"
#include "handler/state.h"
#include "storage/cache.h"

/* Turns take a fraction of a second, so a longer wait is for slots that long calls hold. */
#define SLOT_PATIENCE SECONDS(30)

/* A worker tries again within seconds, so trouble that is older than this has been overcome. */
#define TROUBLE_MEMORY SECONDS(15)

static char *
check_handler(Store *store, const HandlerRow *row, Address source)
{
	HandlerState state = sbmsg_handler_state_read(row->mailbox);
	const char *path = sbmsg_path_of(source);
	HandlerProblem problem;
	Routine routine;

	if (!sbmsg_routine_find(store, row, source, &routine, &problem))
		return psprintf("The handler of \"%s\" has stopped.  %s  %s", path, problem.detail,
						problem.hint);
	if (state.trouble.at != 0 && state.trouble.at + TROUBLE_MEMORY > store->now)
		return psprintf("The handler of \"%s\" cannot work: %s.  It keeps trying; the server log "
						"has the details.",
						path, state.trouble.message);
	if (state.running == 0 && state.wanted_since != 0 &&
		state.wanted_since + SLOT_PATIENCE < store->now)
		return psprintf("The handler of \"%s\" has waited for a worker since %s.  Raise "
						"sbmsg.max_handler_workers or max_worker_processes.",
						path, timestamptz_to_str(state.wanted_since));
	return NULL;
}

/* Lists the problems, each as a few sentences that end with what to do. */
List *
sbmsg_handler_health(Store *store, bool is_preloaded)
{
	List *rows = sbmsg_handler_row_list(store);
	List *findings = NIL;
	bool has_handlers = false;
	ListCell *cell;

	foreach(cell, rows)
	{
		const HandlerRow *row = lfirst(cell);
		Address source = {sbmsg_cache_entity_by_id(store, MailboxEntity(row->mailbox)),
						  MailboxSubqueue(row->mailbox)};
		char *finding = source.entity ? check_handler(store, row, source) : NULL;

		has_handlers |= source.entity != NULL;
		if (finding != NULL)
			findings = lappend(findings, finding);
	}
	if (!has_handlers)
		return NIL;

	if (!is_preloaded)
		findings = lappend(findings,
						   "After a restart, handlers would be idle until somebody calls sbmsg.  "
						   "Add sbmsg to shared_preload_libraries.");
	if (sbmsg_launch_limit() == 0)
		findings = lappend(findings, "Handlers may have no workers.  Raise "
									 "sbmsg.max_handler_workers or max_worker_processes.");
	if (!sbmsg_catalog_is_replica() && sbmsg_handler_row_restore_is_open())
		findings = lappend(findings, "Handlers wait for the connection that restored them to end.  "
									 "If the restore is over, close that connection.");
	return findings;
}
