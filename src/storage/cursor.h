/*
 * cursor.h
 *		The general scan of one index, from which the named scans are built.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_CURSOR_H
#define SBMSG_STORAGE_CURSOR_H

#include "storage/columns.h"
#include "storage/relations.h"
#include "storage/table.h"

extern void sbmsg_cursor_open(IndexCursor *cursor, Store *store, IndexId index, Snapshot snapshot);
extern void sbmsg_cursor_restart(IndexCursor *cursor);
extern void sbmsg_cursor_where(IndexCursor *cursor, AttrNumber column, StrategyNumber strategy,
							   int64 value);
extern void sbmsg_cursor_where_pair_from(IndexCursor *cursor, AttrNumber column, int64 first,
										 int64 second);
extern void sbmsg_cursor_where_text(IndexCursor *cursor, AttrNumber column, const char *value);
extern void sbmsg_cursor_where_text_after(IndexCursor *cursor, AttrNumber column,
										  const char *value);
extern void sbmsg_cursor_position(IndexCursor *cursor);
extern bool sbmsg_cursor_next(IndexCursor *cursor);
extern void sbmsg_cursor_close(IndexCursor *cursor);

extern bool sbmsg_cursor_finds_any(Store *store, IndexId index, Snapshot snapshot);

#endif
