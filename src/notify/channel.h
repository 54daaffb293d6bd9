/*
 * channel.h
 *		The names of the channels on which listeners are notified.
 */
#ifndef SBMSG_NOTIFY_CHANNEL_H
#define SBMSG_NOTIFY_CHANNEL_H

#include "model/ids.h"

/* What a connection can listen to. */
typedef struct Channel
{
	MailboxId mailbox;
	int64 session_lock; /* the sequence number of a session's lock, or zero */
} Channel;

extern char *sbmsg_channel_name(Channel channel);
extern bool sbmsg_channel_parse(const char *name, Channel *channel);

#endif
