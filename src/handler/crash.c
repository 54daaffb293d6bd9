/*
 * crash.c
 *		Remembers, through a crash of the server, which message a routine was called for.
 *
 * A crash undoes the delivery and clears shared memory, so a message that causes one would do so
 * for ever.  Each handler worker therefore writes its current message to a small file.  The file
 * need only outlast the server's processes, so it is never synced.  It lies in the directory that
 * backups leave out, beside that of pg_stat_statements.
 *
 * After a crash the postmaster tells the other processes to quit.  A worker that is told marks its
 * note as a bystander's, so the culprit's is the one without that mark.
 */
#include "postgres.h"

#include <signal.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/pmsignal.h"
#include "storage/procarray.h"

#include "handler/crash.h"
#include "handler/state.h"

#define NOTE_PREFIX "sbmsg_handler."

typedef struct CrashNote
{
	SharedKey handler;
	int64 identity; /* zero between transactions */
	int32 failures; /* of the message, should this call fail */
	bool is_bystander;
} CrashNote;

static CrashNote own_note;
static char own_path[MAXPGPATH];
static int own_file = -1;

static bool
write_own_note(void)
{
	return pg_pwrite(own_file, &own_note, sizeof(own_note), 0) == sizeof(own_note);
}

static void
quit(SIGNAL_ARGS)
{
	own_note.is_bystander = true;
	if (GetQuitSignalReason() == PMQUIT_FOR_STOP)
		(void) unlink(own_path);
	else if (GetQuitSignalReason() == PMQUIT_FOR_CRASH)
		(void) write_own_note();
	SignalHandlerForCrashExit(postgres_signal_arg);
}

/* Makes this worker's note.  Call sbmsg_crash_note_remove() as it exits. */
void
sbmsg_crash_note_open(const SharedKey *handler)
{
	snprintf(own_path, sizeof(own_path), "%s/%s%d", PG_STAT_TMP_DIR, NOTE_PREFIX, MyProcPid);
	ReserveExternalFD();
	own_file = BasicOpenFile(own_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | PG_BINARY);
	if (own_file < 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not create file \"%s\": %m", own_path)));
	own_note.handler = *handler;
	pqsignal(SIGQUIT, quit);
}

/* Says which message a crash would now be blamed on, or none if the identity is zero. */
void
sbmsg_crash_note_write(int64 identity, int32 failures)
{
	if (identity == own_note.identity && failures == own_note.failures)
		return;
	own_note.identity = identity;
	own_note.failures = failures;
	errno = ENOSPC; /* a short write sets none */
	if (!write_own_note())
	{
		own_note.failures = -1;
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not write file \"%s\": %m", own_path)));
	}
}

/* Removes this worker's note, if it has one.  It never fails. */
void
sbmsg_crash_note_remove(void)
{
	if (own_file >= 0)
		(void) unlink(own_path);
}

/* Removes a note, and returns it if it names a message. */
static CrashNote *
take_note(const char *name)
{
	char *path = psprintf("%s/%s", PG_STAT_TMP_DIR, name);
	CrashNote *note = palloc(sizeof(CrashNote));
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	bool is_whole = file >= 0 && read(file, note, sizeof(CrashNote)) == sizeof(CrashNote);

	if (file >= 0)
		CloseTransientFile(file);
	return unlink(path) == 0 && is_whole && note->identity != 0 ? note : NULL;
}

static List *
take_notes_of_dead_workers(void)
{
	DIR *directory = AllocateDir(PG_STAT_TMP_DIR);
	const struct dirent *entry;
	List *notes = NIL;

	while ((entry = ReadDirExtended(directory, PG_STAT_TMP_DIR, LOG)) != NULL)
	{
		CrashNote *note;
		int pid;

		if (sscanf(entry->d_name, NOTE_PREFIX "%d", &pid) == 1 && BackendPidGetProc(pid) == NULL &&
			(note = take_note(entry->d_name)) != NULL)
			notes = lappend(notes, note);
	}
	FreeDir(directory);
	return notes;
}

/*
 * Blames the messages of the calls that a crash has ended.  The launcher does this before it starts
 * any worker.  If all were bystanders, all are blamed, since a routine may have brought down
 * another process, such as a parallel worker of its own.
 */
void
sbmsg_crash_notes_recover(void)
{
	List *notes = take_notes_of_dead_workers();
	bool has_culprit = false;
	ListCell *cell;

	foreach(cell, notes)
		has_culprit |= !((const CrashNote *) lfirst(cell))->is_bystander;
	foreach(cell, notes)
	{
		const CrashNote *note = lfirst(cell);
		HandlerState *state;

		if (has_culprit && note->is_bystander)
			continue;
		state = sbmsg_handler_state_lock(&note->handler);
		state->aborted_calls++;
		sbmsg_handler_state_blame(state, note->identity, note->failures,
								  "the server crashed while the handler's routine ran");
		sbmsg_handler_state_stop_sharing(state);
		sbmsg_handler_state_unlock(state);
	}
}
