/*
 * rows.c
 *		A stand-in for the database: from a send's parameters to a message's row.
 */
#include <json.h>

#include "fuzz.h"

PGresult *
message_row_new(void)
{
	g_auto(GStrv) names = g_strsplit(OUTBOUND_COLUMNS, ", ", -1);
	int count = (int) g_strv_length(names);
	g_autofree PGresAttDesc *columns = g_new0(PGresAttDesc, count);
	PGresult *row = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);

	for (int i = 0; i < count; i++)
		columns[i] = (PGresAttDesc){.name = names[i], .format = 1};
	PQsetResultAttrs(row, count, columns);
	message_row_set(row, "entity", bytes_of_string("queue"));
	message_row_set(row, "state", bytes_of_string("active"));
	message_row_set(row, "message_id", bytes_of_string("generated"));
	message_row_set_int(row, "sequence_number", ROW_SEQUENCE_NUMBER);
	message_row_set_int(row, "enqueued_at", 0);
	message_row_set_int(row, "delivery_count", 1);
	return row;
}

/* Absent bytes leave the column as it is. */
void
message_row_set(PGresult *row, const char *column, Bytes value)
{
	if (value.data != NULL &&
		!PQsetvalue(row, 0, PQfnumber(row, column), (char *) value.data, (int) value.size))
		g_error("could not set column %s", column);
}

void
message_row_set_int(PGresult *row, const char *column, int64_t value)
{
	value = GINT64_TO_BE(value);
	message_row_set(row, column, (Bytes){(const uint8_t *) &value, sizeof(value)});
}

/* The parameter that the job's query gives to this argument of sb.send(). */
static Bytes
send_argument(const Job *job, const char *name)
{
	const Query *query = job->queries->pdata[0];
	g_autofree char *label = g_strdup_printf(" %s => ", name);
	long index = strtol(strchr(strstr(query->sql, label), '$') + 1, NULL, 10) - 1;

	return (Bytes){(const uint8_t *) query->values[index], query->lengths[index]};
}

void
check_json_object(Bytes json)
{
	json_tokener *reader = json_tokener_new();
	json_object *object;

	json_tokener_set_flags(reader, JSON_TOKENER_STRICT);
	object = json_tokener_parse_ex(reader, (const char *) json.data, (int) json.size);
	g_assert(json_object_is_type(object, json_type_object));
	g_assert(g_utf8_validate_len((const char *) json.data, json.size, NULL));
	json_object_put(object);
	json_tokener_free(reader);
}

PGresult *
message_row_of_send(const Job *job)
{
	static const char *const texts[] = {"body",			 "message_id", "correlation_id",
										"session_id",	 "subject",	   "content_type",
										"to_address",	 "reply_to",   "reply_to_session_id",
										"partition_key", "properties", "property_types"};
	PGresult *row = message_row_new();
	Bytes ttl = send_argument(job, "ttl");

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
	{
		Bytes text = send_argument(job, texts[i]);

		if (text.data == NULL)
			continue;
		g_assert(g_utf8_validate_len((const char *) text.data, text.size, NULL));
		if (g_str_has_prefix(texts[i], "propert"))
			check_json_object((Bytes){text.data + 1, text.size - 1}); /* after jsonb's version */
		message_row_set(row, texts[i], text);
	}
	g_assert((send_argument(job, "body").data == NULL) !=
			 (send_argument(job, "body_bytes").data == NULL));
	message_row_set(row, "body_bytes", send_argument(job, "body_bytes"));
	message_row_set(row, "envelope", send_argument(job, "envelope"));
	message_row_set(row, "scheduled_at", send_argument(job, "scheduled_at"));

	if (ttl.data != NULL)
	{
		Bytes scheduled_at = send_argument(job, "scheduled_at");
		int64_t start = scheduled_at.data ? (int64_t) draw(&scheduled_at, sizeof(int64_t)) : 0;

		message_row_set_int(row, "expires_at",
							MAX(start, 0) + (int64_t) draw(&ttl, sizeof(int64_t)));
	}
	return row;
}
