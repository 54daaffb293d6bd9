/*
 * recycle.h
 *		Hands the pages of finished messages back to senders, ahead of vacuum.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_RECYCLE_H
#define SBMSG_STORAGE_RECYCLE_H

#include "storage/block.h"
#include "utils/relcache.h"

extern void sbmsg_recycle_note(BlockNumber block);
extern void sbmsg_recycle_pages(Relation table);

#endif
