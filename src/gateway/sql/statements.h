/*
 * statements.h
 *		The statements that AMQP's links and requests run.
 *
 * Each comment lists the parameters in order.  Sends and settlements have too
 * many to bind by hand: see inbound.h and settlement.h.
 */
#ifndef SBMSG_GATEWAY_STATEMENTS_H
#define SBMSG_GATEWAY_STATEMENTS_H

/*
 * Given an entity.  A view shows nothing for a missing entity or right, where the
 * client should get an error, so this goes before one and raises it.
 */
extern const char sql_check_peek_right[];

/* Given an entity.  It fails if that is missing. */
extern const char sql_max_message_bytes[];

/* Given an entity, each of these changes nothing, but fails as a send or a receive would. */
extern const char sql_try_sending[];

/* This one gives a null to one who may only peek, and then whether the entity is a stream. */
extern const char sql_try_receiving[];

/* Given an entity.  It fails if that is missing, or without the right to peek. */
extern const char sql_is_stream[];

/* Given an entity, a count, a session token and a size.  Gives OUTBOUND_COLUMNS. */
extern const char sql_receive[];

/* $1 is what sb.messages is to show as the consumer of the locks that this transaction takes. */
extern const char sql_name_consumer[];

/* Given a stream, a count and a size.  Gives OUTBOUND_COLUMNS, with tokens that lock nothing. */
extern const char sql_preview[];

/* Given a stream and such tokens.  Gives the positions, from 1 and in order, of those left. */
extern const char sql_confirm_preview[];

/*
 * Given an entity, a count, a first sequence number, a session id and a size.  Gives
 * OUTBOUND_COLUMNS.
 */
extern const char sql_peek[];

/* Given an entity and a selector or null.  It fails as browsing would. */
extern const char sql_try_browsing[];

/*
 * Given an entity, how many to look at, a first sequence number, a size, a selector or null, and
 * how many to give.  Gives OUTBOUND_COLUMNS and "is_shown", and no row only at the end.
 */
extern const char sql_browse[];

/* Lets the rest of the transaction make, or receive from, what a tie holds.  See amqp/tie.c. */
extern const char sql_act_for_client[];

/* Given a tie's number, and whether to make a topic.  Gives the path. */
extern const char sql_create_temporary[];

/*
 * Given a tie's number, a topic, a stem, a variant, a selector, whether it is durable and shared,
 * and metadata.  Gives the path.
 */
extern const char sql_subscribe[];

/* Given a tie's number and a durable subscription. */
extern const char sql_tie[];

/* Given a tie's number. */
extern const char sql_untie[];

/* Given the stem of a subscription's name.  The first gives the path, if there is one. */
extern const char sql_find_subscription[];
extern const char sql_unsubscribe[];

/* Given "renew", "release" or "abandon", and lock tokens.  Those that are lost are passed over. */
extern const char sql_on_live_locks[];

/*
 * Given an entity, a size, sequence numbers and a session token.  Gives OUTBOUND_COLUMNS and
 * "is_too_large", which says that several messages are over that size together.  If that is so, or
 * if a pause or the rate lets none be received, there is one row whose other columns are null.
 */
extern const char sql_receive_deferred[];

/* Given lock tokens.  Gives the positions, from 1 and in order, of those whose locks are lost. */
extern const char sql_complete_batch[];

/* Given lock tokens.  Gives the new end of each lock, in order. */
extern const char sql_renew_locks[];

/* Given an entity and a count.  Gives so many sequence numbers, each with its ticket. */
extern const char sql_reserve_numbers[];

/* Given an entity and sequence numbers. */
extern const char sql_cancel_scheduled[];

/* Given an entity, a time, a count and a session id.  Gives the number deleted. */
extern const char sql_delete_messages[];

/*
 * Given an entity and a session id.  Gives the id, the token, the end of the lock and the
 * milliseconds until then.
 */
extern const char sql_accept_session[];

/* Given a session token. */
extern const char sql_close_session[];

/* Given a session token.  Gives the end of the lock, and the milliseconds until then. */
extern const char sql_renew_session[];

/* Given a session token, and for the first a state. */
extern const char sql_set_session_state[];
extern const char sql_get_session_state[];

/*
 * Given an entity, whether to list all that are in use, else a time, an offset and a limit.  Gives
 * ids.
 */
extern const char sql_list_sessions[];

/* Given a subscription and a name. */
extern const char sql_drop_rule[];

/*
 * Given a subscription, a name, an action, a SQL filter, and a correlation
 * filter's fields, properties and property types.
 */
extern const char sql_create_rule[];

/* Given a subscription, an offset, a limit and a size.  Gives the columns below. */
extern const char sql_list_rules[];

typedef enum RuleColumn
{
	RULE_NAME,
	RULE_ACTION,
	RULE_EXPRESSION, /* null for a correlation filter */
	RULE_PROPERTIES,
	RULE_PROPERTY_TYPES,
	RULE_FIRST_CORRELATION_FIELD,
} RuleColumn;

#endif
