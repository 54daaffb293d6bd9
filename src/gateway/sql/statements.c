/*
 * statements.c
 *		The statements that AMQP's links and requests run.
 */
#include "sql/statements.h"

#include "base/budget.h"
#include "sql/outbound.h"

/* A last column, which makes the server warn of a large row before it sends it.  See backend.c. */
#define WARN_IF_LARGE(size) \
	", CASE WHEN " size " > " G_STRINGIFY(LARGE_ROW_SIZE) " THEN sb._announce_large_row() END"

#define MESSAGE_SIZE \
	"coalesce(octet_length(body), octet_length(body_bytes), 0) + coalesce(octet_length(envelope), 0)"
#define MESSAGE_COLUMNS OUTBOUND_COLUMNS WARN_IF_LARGE(MESSAGE_SIZE)

/* Not always peeking spares entities that are disabled or forward their messages. */
const char sql_check_peek_right[] =
	"SELECT CASE WHEN NOT sb.has_right('peek', $1) THEN (SELECT count(*) FROM sb.peek($1, 1)) END";

const char sql_max_message_bytes[] = "SELECT sb.max_message_bytes($1)";

const char sql_try_sending[] = "SELECT FROM sb.send_batch($1, NULL::text[])";

const char sql_try_receiving[] =
	"SELECT CASE WHEN sb.has_right('listen', $1) OR NOT sb.has_right('peek', $1)"
	" THEN (SELECT count(*) FROM sb.receive_deferred($1, '{}')) END, sb._is_stream($1)";

const char sql_is_stream[] = "SELECT sb._is_stream($1)";

const char sql_name_consumer[] = "SELECT FROM set_config('sbmsg.consumer', $1, true)";

const char sql_receive[] =
	"SELECT " MESSAGE_COLUMNS " FROM sb.receive($1, $2, session_token => $3, max_bytes => $4)";

const char sql_preview[] = "SELECT " MESSAGE_COLUMNS " FROM sb._preview($1, $2, $3)";

const char sql_confirm_preview[] =
	"SELECT generate_series(sb._confirm_preview($1, $2) + 1, cardinality($2::uuid[]))";

/*
 * To Service Bus a deferred message stays deferred while it is locked.  sb.peek() says only that
 * it is locked, but sb.messages shows that it will not become available.  That is read once
 * for the whole page, and only if the page has a locked message.
 */
#define PEEKED_STATE \
	"CASE WHEN state = 'locked' AND sequence_number IN (" \
	"  SELECT m.sequence_number FROM sb.messages m" \
	"  WHERE m.entity = (SELECT entity FROM page LIMIT 1) AND m.available_at IS NULL" \
	"    AND m.sequence_number = ANY (ARRAY(SELECT sequence_number FROM page WHERE state = 'locked')))" \
	" THEN 'deferred' ELSE state END"

const char sql_peek[] =
	"WITH page AS (SELECT * FROM sb.peek($1, $2, $3, $4, max_bytes => $5))"
	" SELECT " OUTBOUND_COLUMNS_WITH(PEEKED_STATE) WARN_IF_LARGE(MESSAGE_SIZE) " FROM page";

const char sql_try_browsing[] =
	"SELECT sb._selects(coalesce($2, '')), (SELECT count(*) FROM sb.peek($1, 1))";

/* The page's last row tells how far the peek has come, even if it is not to be shown. */
const char sql_browse[] =
	"WITH page AS (SELECT *, state IN ('active', 'locked') AND ($5::text IS NULL OR sb._selects($5,"
	"   properties, property_types, envelope, message_id, correlation_id, subject, session_id)) AS is_shown"
	"  FROM sb.peek($1, $2, $3, max_bytes => $4))"
	" SELECT " OUTBOUND_COLUMNS ", is_shown" WARN_IF_LARGE(
		MESSAGE_SIZE) " FROM page"
					  " WHERE is_shown OR sequence_number = (SELECT max(sequence_number) FROM page)"
					  " ORDER BY sequence_number LIMIT $6";

const char sql_act_for_client[] = "SELECT sb._act_for_client()";

const char sql_create_temporary[] =
	"SELECT sb._tie($1, CASE WHEN $2 THEN sb.create_topic(temporary => true)"
	"                        ELSE sb.create_queue(temporary => true) END)";

const char sql_subscribe[] = "SELECT sb._subscribe($1, $2, $3, $4, $5, $6, $7, $8)";

const char sql_tie[] = "SELECT sb._tie($1, $2)";

const char sql_untie[] = "SELECT sb._untie($1)";

const char sql_find_subscription[] = "SELECT entity FROM sb._lock_subscriptions($1)";

const char sql_unsubscribe[] = "SELECT sb._drop_unused(entity) FROM sb._lock_subscriptions($1)";

const char sql_on_live_locks[] = "SELECT sb._on_live_locks($1, $2)";

/* The running total stops the weighing once it is past the limit. */
const char sql_receive_deferred[] =
	"WITH weighed (is_too_large) AS MATERIALIZED (SELECT CASE WHEN cardinality($3::bigint[]) = 1 THEN false"
	"  ELSE $2 < ANY (SELECT sum(" MESSAGE_SIZE ") OVER (ROWS UNBOUNDED PRECEDING)"
	"                 FROM unnest($3) n, sb.peek($1, 1, n)) END)"
	" SELECT " OUTBOUND_COLUMNS ", is_too_large IS TRUE AS is_too_large" WARN_IF_LARGE(
		MESSAGE_SIZE) " FROM weighed LEFT JOIN sb.receive_deferred($1, CASE WHEN is_too_large THEN '{}' ELSE $3 END,"
					  "                                            session_token => $4) ON true";

const char sql_complete_batch[] =
	"SELECT array_position($1::uuid[], lost) FROM unnest(sb.complete_batch($1)) lost ORDER BY 1";

const char sql_renew_locks[] =
	"SELECT sb.renew_lock(token) FROM unnest($1::uuid[]) WITH ORDINALITY t (token, n) ORDER BY n";

const char sql_reserve_numbers[] =
	"SELECT sequence_number, ticket FROM sb._reserve_numbers($1, $2)";

const char sql_cancel_scheduled[] =
	"SELECT sb.cancel_scheduled($1, n) FROM (SELECT DISTINCT unnest($2::bigint[]) ORDER BY 1) numbers (n)";

const char sql_delete_messages[] =
	"SELECT sb.purge($1, before => $2, max_messages => $3, states => '{active}', session_id => $4)";

const char sql_accept_session[] =
	"SELECT session_id, session_token, locked_until, "
	"ceil(extract(epoch FROM locked_until - clock_timestamp()) * 1000)::bigint "
	"FROM sb.accept_session($1, $2)";

const char sql_close_session[] = "SELECT sb.close_session($1)";

const char sql_renew_session[] =
	"SELECT until, (extract(epoch FROM until - clock_timestamp()) * 1000)::bigint"
	" FROM sb.renew_session($1) until";

const char sql_set_session_state[] = "SELECT sb.set_session_state($1, $2)";

const char sql_get_session_state[] =
	"SELECT state" WARN_IF_LARGE("octet_length(state)") " FROM sb.get_session_state($1) state";

const char sql_list_sessions[] =
	"SELECT session_id FROM sb.sessions WHERE entity = $1"
	" AND CASE WHEN $2 THEN state_size IS NOT NULL OR message_count > 0"
	"          ELSE state_size IS NOT NULL AND updated_at > $3 END"
	" ORDER BY session_id COLLATE \"C\" OFFSET $4 LIMIT $5";

const char sql_drop_rule[] = "SELECT sb.drop_rule($1, $2)";

/* A null property is kept, and so refused: leaving it out would widen the filter. */
const char sql_create_rule[] =
	"SELECT sb.create_rule($1, $2, action => $3, filter => $4, property_types => $7,"
	" correlation => jsonb_strip_nulls(jsonb_object('{correlation_id, message_id, to_address, reply_to, subject,"
	"                                                 session_id, reply_to_session_id, content_type}', $5::text[]))"
	"  || CASE WHEN $6::jsonb IS NULL THEN '{}' ELSE jsonb_build_object('properties', $6) END)";

#define LISTED_COLUMNS "name, action, filter, correlation, body_filter, property_types"

/*
 * A rule that Service Bus has no form for is shown as a SQL filter that says
 * what it is and does not parse, so that no client can copy it as something else.
 */
const char sql_list_rules[] =
	"SELECT name, action, expression, correlation -> 'properties', property_types,"
	" correlation ->> 'correlation_id', correlation ->> 'message_id', correlation ->> 'to_address',"
	" correlation ->> 'reply_to', correlation ->> 'subject', correlation ->> 'session_id',"
	" correlation ->> 'reply_to_session_id', correlation ->> 'content_type'"
	" FROM (SELECT " LISTED_COLUMNS ","
	"              sum(octet_length(concat(action, filter, correlation, body_filter, property_types)))"
	"                 OVER (ORDER BY name COLLATE \"C\") AS bytes"
	"       FROM (SELECT " LISTED_COLUMNS " FROM sb.rules"
	"             WHERE entity = $1 ORDER BY name COLLATE \"C\" OFFSET $2 LIMIT $3) page) sized,"
	" LATERAL (SELECT CASE"
	"  WHEN body_filter IS NULL AND correlation IS NULL THEN coalesce(filter, '1=1')"
	"  WHEN body_filter IS NULL AND filter IS NULL AND NOT correlation ? 'partition_key' THEN NULL"
	"  ELSE '/* see sb.rules */ ' || concat_ws(' AND ', 'CORRELATION ' || correlation::text,"
	"                                          '(' || filter || ')', 'BODY ' || body_filter::text)"
	"  END) shown (expression)"
	" WHERE bytes <= $4 ORDER BY name COLLATE \"C\"";
