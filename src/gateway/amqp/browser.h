/*
 * browser.h
 *		A link on which a client sees copies of an entity's messages, and takes none.
 */
#ifndef SBMSG_GATEWAY_BROWSER_H
#define SBMSG_GATEWAY_BROWSER_H

#include "amqp/link.h"

extern const LinkKind browser_kind;

#endif
