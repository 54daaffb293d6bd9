/*
 * preview.h
 *		Reading a stream in two transactions, for the gateway.
 */
#ifndef SBMSG_DELIVERY_PREVIEW_H
#define SBMSG_DELIVERY_PREVIEW_H

#include "delivery/receive.h"

extern void sbmsg_preview_stream(Receiver *receiver);
extern int sbmsg_preview_confirm(Store *store, const Entity *stream, const LockToken *tokens,
								 int count);

#endif
