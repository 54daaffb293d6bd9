/*
 * outgoing.h
 *		From a row of sb.message to an HTTP response.
 */
#ifndef SBMSG_GATEWAY_REST_OUTGOING_H
#define SBMSG_GATEWAY_REST_OUTGOING_H

#include "db/row.h"

/* The row has OUTBOUND_COLUMNS.  Nothing here can fail, whatever an SQL caller has stored. */

/*
 * Returns a new list of names and values in turn, all in printable ASCII.  For a message that the
 * client is to settle, give the URL of its entity; otherwise NULL, and the lock is not shown.
 */
extern char **outgoing_headers(Row row, const char *entity_url);

/* It lives as long as the row. */
extern Bytes outgoing_body(Row row);

#endif
