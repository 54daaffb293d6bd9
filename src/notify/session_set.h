/*
 * session_set.h
 *		Sets of sessions, as 64 bits.
 *
 * Private to this folder.
 */
#ifndef SBMSG_NOTIFY_SESSION_SET_H
#define SBMSG_NOTIFY_SESSION_SET_H

#include "common/hashfn.h"

#include "compat.h"

#define ALL_SESSIONS PG_UINT64_MAX

/*
 * Returns the bit that stands for a session.  Sessions that share one only cause needless wake-ups.
 */
static inline uint64
sbmsg_session_set_of(const text *session_id)
{
	return UINT64CONST(1) << (hash_bytes((const unsigned char *) VARDATA_ANY(session_id),
										 (int) VARSIZE_ANY_EXHDR(session_id)) %
							  64);
}

#endif
