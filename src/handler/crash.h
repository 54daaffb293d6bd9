/*
 * crash.h
 *		Remembers, through a crash of the server, which message a routine was called for.
 */
#ifndef SBMSG_HANDLER_CRASH_H
#define SBMSG_HANDLER_CRASH_H

#include "shmem/area.h"

extern void sbmsg_crash_note_open(const SharedKey *handler);
extern void sbmsg_crash_note_write(int64 identity, int32 failures);
extern void sbmsg_crash_note_remove(void);
extern void sbmsg_crash_notes_recover(void);

#endif
