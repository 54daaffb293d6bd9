/*
 * browse.h
 *		Showing messages in order, without changing them.
 */
#ifndef SBMSG_BROWSE_H
#define SBMSG_BROWSE_H

#include "broker/receive.h"

extern void sbmsg_browse(Receiver *receiver, int64 from_number, text *session_id);

#endif
