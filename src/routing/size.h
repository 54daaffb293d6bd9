/*
 * size.h
 *		What a message counts for toward limits.
 */
#ifndef SBMSG_ROUTING_SIZE_H
#define SBMSG_ROUTING_SIZE_H

#include "model/content.h"

extern int32 sbmsg_size_of_content(const Content *content);

#endif
