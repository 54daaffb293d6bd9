/*
 * headers.h
 *		Which headers stand for a message's properties.
 */
#ifndef SBMSG_GATEWAY_REST_HEADERS_H
#define SBMSG_GATEWAY_REST_HEADERS_H

#include "base/bytes.h"

/* Each of these holds a JSON object.  They are also keys of a message in a batch. */
#define BROKER_PROPERTIES "BrokerProperties"
#define USER_PROPERTIES "UserProperties"

/*
 * Whether a header of this name is an application property, in a request and in a response alike.
 * It is not if HTTP cannot carry the name, or if clients, proxies or we give it a meaning.
 */
extern bool header_is_property(const char *name);

#endif
