/*
 * client.h
 *		Noticing that the client has gone while a call waits.
 */
#ifndef SBMSG_DELIVERY_CLIENT_H
#define SBMSG_DELIVERY_CLIENT_H

extern void sbmsg_client_check(void);
extern void sbmsg_client_sleep(long milliseconds, uint32 wait_event);

#endif
