/*
 * recycle.h
 *		Hands the pages of finished messages and their bodies back to senders, ahead of vacuum.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_RECYCLE_H
#define SBMSG_STORAGE_RECYCLE_H

#include "storage/block.h"
#include "utils/relcache.h"

#include "storage/table_id.h"

extern void sbmsg_recycle_note(TableId id, BlockNumber block);
extern void sbmsg_recycle_pages(TableId id, Relation table);

#endif
