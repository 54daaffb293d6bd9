/*
 * date.h
 *		Times as HTTP writes them: "Sun, 06 Nov 1994 08:49:37 GMT".
 */
#ifndef SBMSG_GATEWAY_HTTP_DATE_H
#define SBMSG_GATEWAY_HTTP_DATE_H

#include "base/bytes.h"

/* Returns a new string.  The time is rounded down, and kept within the years 1 to 9999. */
extern char *http_date_spell(int64_t unix_milliseconds);

/* False unless the whole text is such a date.  A number may lack its leading zero. */
extern bool http_date_parse(const char *text, int64_t *unix_milliseconds);

#endif
