/*
 * jms_header.h
 *		The headers that a JMS selector can name.
 */
#ifndef SBMSG_JMS_HEADER_H
#define SBMSG_JMS_HEADER_H

#include "model/content.h"
#include "rules/value.h"

typedef enum JmsHeader
{
	JMS_CORRELATION_ID,
	JMS_DELIVERY_MODE,
	JMS_MESSAGE_ID,
	JMS_PRIORITY,
	JMS_TIMESTAMP,
	JMS_TYPE,
	JMS_GROUP_ID,
	JMS_GROUP_SEQUENCE,
	JMS_USER_ID
} JmsHeader;

#define JMS_HEADERS_HINT \
	"The headers are JMSCorrelationID, JMSDeliveryMode, JMSMessageID, JMSPriority, JMSTimestamp, " \
	"JMSType, JMSXGroupID, JMSXGroupSeq and JMSXUserID."

extern bool sbmsg_jms_header_named(const char *name, int length, JmsHeader *header);
extern Value sbmsg_jms_header_value(const Content *content, JmsHeader header);

#endif
