/*
 * utility.h
 *		Follows the server's commands that clear what a connection has.
 */
#ifndef SBMSG_API_UTILITY_H
#define SBMSG_API_UTILITY_H

extern void sbmsg_utility_init(void);

#endif
