/*
 * state.h
 *		The value that a session's holders keep between them.
 */
#ifndef SBMSG_SESSION_STATE_H
#define SBMSG_SESSION_STATE_H

#include "session/lock.h"

extern bytea *sbmsg_session_state_read(const SessionLock *lock);
extern void sbmsg_session_state_write(const SessionLock *lock, bytea *state);

#endif
