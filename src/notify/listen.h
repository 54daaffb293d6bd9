/*
 * listen.h
 *		The channels that this connection listens to.
 */
#ifndef SBMSG_NOTIFY_LISTEN_H
#define SBMSG_NOTIFY_LISTEN_H

#include "notify/channel.h"

extern void sbmsg_listen_init(void);
extern void sbmsg_listen_begin(Channel channel, const text *session_id);
extern void sbmsg_listen_end(Channel channel);
extern void sbmsg_listen_end_all(void);
extern bool sbmsg_listen_report_waiters(Channel channel, int waiters);

#endif
