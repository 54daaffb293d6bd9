/*
 * conflict.h
 *		Notices when a transaction fails through no fault of the messages that it has received.
 *
 * Private to this folder.
 */
#ifndef SBMSG_MESSAGE_CONFLICT_H
#define SBMSG_MESSAGE_CONFLICT_H

extern void sbmsg_conflict_init(void);
extern void sbmsg_conflict_watch(void);
extern bool sbmsg_conflict_was_last_error(void);

#endif
