/*
 * entry.h
 *		What every SQL-callable function begins with.
 *
 * Private to this folder.
 */
#ifndef SBMSG_API_ENTRY_H
#define SBMSG_API_ENTRY_H

extern void sbmsg_api_enter(void);
extern void sbmsg_api_enter_reading(void);
extern void sbmsg_api_enter_writing(const char *function);
extern void sbmsg_api_require_writable(const char *function);

#endif
