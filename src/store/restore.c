/*
 * restore.c
 *		Copes with rows that arrive by plain SQL, as from pg_restore.
 *
 * Tables and sequences are restored one by one.  A worker that activated a
 * message meanwhile might route it by half of its topic's rules, or number it
 * from a sequence that is yet to be set, so it waits for the restore to end.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgrprotos.h"

#include "shmem/agenda.h"
#include "shmem/effects.h"
#include "shmem/hints.h"
#include "store/restore.h"

/* Spans the gap between two tables of one restore. */
#define QUIET_PERIOD SECONDS(1)

static LOCKTAG
loading_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, sbmsg_catalog()->tables[TABLE_MESSAGE], 0, 0);
	return tag;
}

static TimestampTz
pause_worker_until(TimestampTz time)
{
	Agenda *agenda = sbmsg_agenda_lock(MyDatabaseId);

	time = agenda->paused_until = Max(agenda->paused_until, time);
	sbmsg_agenda_unlock(agenda);
	return time;
}

/* Sweeps see uncommitted rows, so rewinding need not wait for the commit. */
void
sbmsg_tables_changed(bool is_loading)
{
	LOCKTAG tag = loading_lock();

	if (is_loading)
	{
		(void) LockAcquire(&tag, RowExclusiveLock, false, false);
		pause_worker_until(sbmsg_now() + QUIET_PERIOD);
	}
	sbmsg_hints_rewind_database();
	sbmsg_catalog_announce_reload();
	sbmsg_effect_chores(ALL_CHORES);
}

static bool
someone_is_loading(void)
{
	LOCKTAG tag = loading_lock();

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

static bool
sequence_lags_messages(Store *store)
{
	LOCAL_FCINFO(call, 1);

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(sbmsg_catalog()->sequence_numbers)};
	pg_sequence_last_value(call);
	return call->isnull && sbmsg_index_has_rows(store, INDEX_MESSAGE_NUMBER);
}

/* The time until which the worker must keep its hands off; often long past. */
TimestampTz
sbmsg_restore_pause(Store *store)
{
	bool restoring = someone_is_loading() || sequence_lags_messages(store);

	return pause_worker_until(restoring ? store->now + QUIET_PERIOD : DT_NOBEGIN);
}
