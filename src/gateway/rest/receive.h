/*
 * receive.h
 *		A request that waits for a message, and locks or deletes it.
 */
#ifndef SBMSG_GATEWAY_REST_RECEIVE_H
#define SBMSG_GATEWAY_REST_RECEIVE_H

#include "rest/call.h"

/* Takes the call over.  The request is not kept. */
extern void receive_begin(Call *call, const HttpRequest *request);

#endif
