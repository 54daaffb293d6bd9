/*
 * launch.c
 *		The launcher's part: starts handlers' workers, and has them take turns.
 *
 * A worker can leave by itself only between transactions, and a call may be long.  So where others
 * cannot wait, the launcher ends workers, and excuses their messages first.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "replication/logicallauncher.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

#include "handler/launch.h"
#include "handler/process.h"
#include "handler/state.h"

/* This is well within the five seconds that DROP DATABASE waits for others to leave. */
#define POLL_INTERVAL MILLISECONDS(500)

/* A worker that has been started tells nobody when it has connected. */
#define START_POLL_INTERVAL MILLISECONDS(10)

/* How long a database's worker waits for a handler's to make way, before that is ended. */
#define MAINTENANCE_PATIENCE SECONDS(1)

/* The same for a handler that has no worker, while another has several. */
#define HANDLER_PATIENCE SECONDS(5)

/* How long a handler gets no new worker, after one has failed through no fault of a message. */
#define TROUBLE_DELAY SECONDS(5)

/* A worker that has not been seen to stop. */
typedef struct Launch
{
	SharedKey handler;
	BackgroundWorkerHandle *handle;
	int64 earlier_starts; /* of its handler; a worker that connects raises that count */
	bool was_ended;
} Launch;

int sbmsg_max_handler_workers = 4;

static List *launches; /* oldest first, in TopMemoryContext */

/* Returns how many workers all handlers may have: so many that a database's worker has a slot. */
int
sbmsg_launch_limit(void)
{
	int launchers = max_logical_replication_workers > 0 ? 2 : 1;

	return Max(Min(sbmsg_max_handler_workers, max_worker_processes - launchers - 1), 0);
}

/* Do the workers of handlers hold any slots? */
bool
sbmsg_launch_has_workers(void)
{
	return launches != NIL;
}

static bool
is_for(const Launch *launch, const SharedKey *handler)
{
	return memcmp(&launch->handler, handler, sizeof(SharedKey)) == 0;
}

static int
count_launches(const SharedKey *handler)
{
	ListCell *cell;
	int count = 0;

	foreach(cell, launches)
		count += is_for(lfirst(cell), handler);
	return count;
}

static void
reap_launches(void)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		Launch *launch = lfirst(cell);
		HandlerState *state;
		pid_t pid;

		if (GetBackgroundWorkerPid(launch->handle, &pid) != BGWH_STOPPED)
			continue;
		if ((state = sbmsg_handler_state_lock_existing(&launch->handler)) != NULL)
		{
			if (launch->was_ended)
				state->excused--;
			else if (state->starts == launch->earlier_starts)
				sbmsg_handler_state_note_trouble(state, "its worker exited as it started");
			sbmsg_handler_state_unlock(state);
		}
		launches = foreach_delete_current(launches, cell);
		pfree(launch->handle);
		pfree(launch);
	}
}

/* Ends a worker now.  Its call in hand is undone, and does not count as a delivery. */
static void
end_worker(Launch *launch)
{
	HandlerState *state;

	if (launch->was_ended)
		return;
	launch->was_ended = true;
	if ((state = sbmsg_handler_state_lock_existing(&launch->handler)) != NULL)
	{
		state->excused++;
		sbmsg_handler_state_unlock(state);
	}
	TerminateBackgroundWorker(launch->handle);
}

/* Ends all workers as the launcher exits, since its successor could not count them. */
void
sbmsg_launch_end_all(void)
{
	ListCell *cell;

	foreach(cell, launches)
		end_worker(lfirst(cell));
}

/* Is somebody waiting to have a database to themselves, to drop, copy or move it? */
bool
sbmsg_launch_database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

static void
leave_wanted_databases(void)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		Launch *launch = lfirst(cell);

		if (sbmsg_launch_database_is_wanted(launch->handler.database))
			end_worker(launch);
	}
}

/* Ends the youngest worker each time that a database's worker has waited too long for a slot. */
static void
yield_to_maintenance(const LaunchRound *round)
{
	static TimestampTz deadline = NEVER;

	if (!round->maintenance_lacks_slot || launches == NIL)
		deadline = NEVER;
	else if (deadline == NEVER)
		deadline = round->now + MAINTENANCE_PATIENCE;
	else if (round->now >= deadline)
	{
		end_worker(llast(launches));
		deadline = NEVER;
	}
}

/* Keeps the long calls of one handler from holding every slot.  Its oldest worker is never ended.
 */
static void
yield_to_handler(const HandlerState *needy, TimestampTz now)
{
	static TimestampTz ended_at;

	if (needy == NULL || needy->running > 0 ||
		now < Max(needy->wanted_since, ended_at) + HANDLER_PATIENCE)
		return;
	for (int i = list_length(launches) - 1; i >= 0; i--)
	{
		Launch *launch = list_nth(launches, i);

		if (count_launches(&launch->handler) > 1)
		{
			end_worker(launch);
			ended_at = now;
			return;
		}
	}
}

/* Returns false if the server has no free worker slot. */
static bool
start_worker(const HandlerState *wanted, TimestampTz now)
{
	HandlerAssignment assignment = {wanted->key, wanted->role};
	BackgroundWorker worker = {
		.bgw_name = HANDLER_TYPE,
		.bgw_type = HANDLER_TYPE,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "sbmsg",
		.bgw_function_name = "sbmsg_handler_main",
		.bgw_notify_pid = MyProcPid,
	};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle;
	bool started;

	memcpy(worker.bgw_extra, &assignment, sizeof(assignment));
	started = RegisterDynamicBackgroundWorker(&worker, &handle);
	if (started)
	{
		Launch *launch = palloc(sizeof(Launch));
		HandlerState *state = sbmsg_handler_state_lock(&wanted->key);

		state->launched_at = now;
		state->must_make_way = false;
		if (count_launches(&wanted->key) == 0)
			state->excused = 0; /* an earlier launcher may have left some */
		sbmsg_handler_state_unlock(state);
		*launch = (Launch){wanted->key, handle, wanted->starts};
		launches = lappend(launches, launch);
	}
	MemoryContextSwitchTo(caller);
	return started;
}

static void
wake_workers(const SharedKey *handler)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		const Launch *launch = lfirst(cell);
		PGPROC *process;
		pid_t pid;

		if (is_for(launch, handler) &&
			GetBackgroundWorkerPid(launch->handle, &pid) == BGWH_STARTED &&
			(process = BackendPidGetProc(pid)) != NULL)
			SetLatch(&process->procLatch);
	}
}

static void
set_make_way(const HandlerState *seen, bool must_make_way)
{
	HandlerState *state;

	if (seen->running == 0 || seen->must_make_way == must_make_way)
		return;
	state = sbmsg_handler_state_lock(&seen->key);
	state->must_make_way = must_make_way;
	sbmsg_handler_state_unlock(state);
	if (must_make_way)
		wake_workers(&seen->key);
}

/* Should a handler's workers leave, for another that needs a slot? */
static bool
should_yield(const HandlerState *state, const HandlerState *needy)
{
	return needy != NULL && needy != state &&
		   (needy->running == 0 || state->running > needy->running + 1 || state->idle > 0);
}

static void
free_if_unused(const SharedKey *handler)
{
	HandlerState *state = sbmsg_handler_state_lock(handler);

	if (state->is_dropped && state->running == 0 && count_launches(handler) == 0)
		sbmsg_handler_state_delete(state);
	else
		sbmsg_handler_state_unlock(state);
}

/* Those with the fewest workers come first, and among them those who have had none for longest. */
static int
neediest_first(const ListCell *a, const ListCell *b)
{
	const HandlerState *one = lfirst(a);
	const HandlerState *other = lfirst(b);

	if (one->running != other->running)
		return one->running - other->running;
	return timestamp_cmp_internal(one->launched_at, other->launched_at);
}

/* Starts the workers that are wanted and have room, and returns when to be called again. */
TimestampTz
sbmsg_launch_handlers(LaunchRound *round)
{
	TimestampTz next = NEVER;
	const HandlerState *needy = NULL;
	List *states;
	ListCell *cell;

	reap_launches();
	leave_wanted_databases();
	yield_to_maintenance(round);
	states = sbmsg_handler_state_list();
	list_sort(states, neediest_first);
	foreach(cell, states)
	{
		const HandlerState *state = lfirst(cell);

		if (state->is_dropped)
			free_if_unused(&state->key);
		if (state->wanted_since == 0 || state->running >= state->concurrency)
			continue;
		next = Min(next, round->now + POLL_INTERVAL);

		/* One of its workers is starting or exiting, and may be all that it needs. */
		if (count_launches(&state->key) != state->running)
			next = Min(next, round->now + START_POLL_INTERVAL);
		else if (needy != NULL || state->trouble.at + TROUBLE_DELAY > round->now ||
				 !list_member_oid(round->usable_databases, state->key.database) ||
				 sbmsg_launch_database_is_wanted(state->key.database))
			continue;
		else if (round->maintenance_lacks_slot || list_length(launches) >= sbmsg_launch_limit())
			needy = state;
		else if (!start_worker(state, round->now))
		{
			needy = state;
			round->handlers_lack_slot = launches == NIL;
		}
	}

	yield_to_handler(needy, round->now);
	foreach(cell, states)
		set_make_way(lfirst(cell), round->maintenance_lacks_slot ||
									   list_length(launches) > sbmsg_launch_limit() ||
									   should_yield(lfirst(cell), needy));
	return launches != NIL ? Min(next, round->now + POLL_INTERVAL) : next;
}
