/*
 * subscription.h
 *		Which subscription a receiver that attaches to a topic means.
 */
#ifndef SBMSG_GATEWAY_SUBSCRIPTION_H
#define SBMSG_GATEWAY_SUBSCRIPTION_H

#include "amqp/link.h"

/* Its name in the database is the stem followed by the variant. */
typedef struct Subscription
{
	char *topic;
	char *stem;		/* stands for its JMS name, its client id, and whether it is durable */
	char *variant;	/* stands for its selector, and whether it is shared */
	char *selector; /* or NULL */
	char *metadata; /* tells an operator whose it is */
	bool is_durable;
	bool is_shared;
} Subscription;

/* The link's path is the topic's, and its source has been checked. */
extern Subscription *subscription_of_link(const Link *link);
extern void subscription_free(Subscription *subscription);

/* A receiving link without a source, by which a client drops a durable subscription. */
extern const LinkKind unsubscriber_kind;

#endif
