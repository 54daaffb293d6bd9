/*
 * errors.h
 *		sbmsg's own SQLSTATEs.  Programs depend on them: never renumber one.
 */
#ifndef SBMSG_ERRORS_H
#define SBMSG_ERRORS_H

#define ERRCODE_SBMSG_NOT_FOUND MAKE_SQLSTATE('S', 'B', '0', '0', '1')
#define ERRCODE_SBMSG_ALREADY_EXISTS MAKE_SQLSTATE('S', 'B', '0', '0', '2')
#define ERRCODE_SBMSG_DISABLED MAKE_SQLSTATE('S', 'B', '0', '0', '3')
#define ERRCODE_SBMSG_LOCK_LOST MAKE_SQLSTATE('S', 'B', '0', '0', '4')
#define ERRCODE_SBMSG_SESSION_LOST MAKE_SQLSTATE('S', 'B', '0', '0', '5')
#define ERRCODE_SBMSG_SESSION_HELD MAKE_SQLSTATE('S', 'B', '0', '0', '6')
#define ERRCODE_SBMSG_MESSAGE_NOT_FOUND MAKE_SQLSTATE('S', 'B', '0', '0', '7')
#define ERRCODE_SBMSG_TOO_LARGE MAKE_SQLSTATE('S', 'B', '0', '0', '8')
#define ERRCODE_SBMSG_QUOTA_EXCEEDED MAKE_SQLSTATE('S', 'B', '0', '0', '9')
#define ERRCODE_SBMSG_UNSUITABLE MAKE_SQLSTATE('S', 'B', '0', '1', '0')

#endif
