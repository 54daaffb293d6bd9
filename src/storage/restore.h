/*
 * restore.h
 *		Copes with rows that arrive by plain SQL, as from pg_restore.
 */
#ifndef SBMSG_STORAGE_RESTORE_H
#define SBMSG_STORAGE_RESTORE_H

#include "storage/table.h"

extern void sbmsg_restore_check_load(Relation table);
extern void sbmsg_restore_note_load(Relation table);
extern void sbmsg_restore_note_change(bool is_loading);
extern bool sbmsg_restore_may_lack_copies(Store *store, Snapshot snapshot);
extern TimestampTz sbmsg_restore_pause(Store *store);
extern TimestampTz sbmsg_restore_paused_until(void);

#endif
