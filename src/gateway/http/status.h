/*
 * status.h
 *		--status-listen: /livez, /readyz and /metrics.
 */
#ifndef SBMSG_GATEWAY_HTTP_STATUS_H
#define SBMSG_GATEWAY_HTTP_STATUS_H

#include <stdbool.h>

/*
 * Each does nothing without the option, and logs why it fails.  The first only reads the address.
 */
extern bool status_configure(void);
extern bool status_start(void);

#endif
