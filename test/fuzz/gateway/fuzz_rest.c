/*
 * fuzz_rest.c
 *		REST messaging's URLs, headers and batches, and the headers of its responses.
 *
 * The input is lines, which are tried in several ways: the first as a URL; all as
 * a batch; the first three as BrokerProperties, UserProperties and a property's
 * header; and those again as what an SQL caller has stored.
 */
#include <json.h>

#include "fuzz.h"
#include "http/date.h"
#include "rest/headers.h"
#include "rest/incoming.h"
#include "rest/json.h"
#include "rest/outgoing.h"
#include "rest/target.h"

#define NUM_LINES 3

static void
check_printable(const char *text)
{
	for (; *text != '\0'; text++)
		g_assert(g_ascii_isprint(*text));
}

static void
check_url(const char *url)
{
	for (HttpMethod method = 0; method <= HTTP_OTHER_METHOD; method++)
	{
		Failure failure;
		Target target;

		if (!target_parse(method, url, &target, &failure))
			check_failure(&failure);
		else if (target.action != ACTION_NONE)
		{
			check_printable(target.entity);
			g_assert(target.timeout >= 0 && target_is_in_scope(&target, target.entity));
			g_assert(g_str_has_prefix(target.path + strlen(target.entity), "/messages"));
		}
		target_clear(&target);
	}
}

static void
check_date(const char *text)
{
	g_autofree char *spelt = NULL;
	int64_t time;
	int64_t again;

	if (!http_date_parse(text, &time))
		return;
	spelt = http_date_spell(time);

	/* A leap second at the end of the year 9999 is past the last time that is spelt. */
	g_assert(http_date_parse(spelt, &again) && (again == time || strstr(spelt, "9999 23:59:59")));
}

/* Both our reader and json-c must read a string back as it was written. */
static void
check_string(const char *bytes)
{
	g_autofree char *text = g_utf8_make_valid(bytes, -1);
	g_autoptr(GString) written = g_string_new(NULL);
	g_autoptr(GString) reread = g_string_new(NULL);
	json_object *theirs;
	JsonReader reader;
	JsonKind kind;

	json_put_string(written, bytes);
	check_printable(written->str);
	reader = (JsonReader){.rest = bytes_of_string(written->str)};
	g_assert(json_take_scalar(&reader, &kind, reread) && json_finish(&reader));
	g_assert(kind == KIND_STRING && strcmp(reread->str, text) == 0);

	/* json-c takes a character such as U+1D800 for a surrogate. */
	theirs = json_tokener_parse(written->str);
	g_assert(strcmp(json_object_get_string(theirs), text) == 0 || strstr(written->str, "\\ud"));
	json_object_put(theirs);
}

static void
check_response(const PGresult *row)
{
	g_auto(GStrv) headers = outgoing_headers((Row){row, 0}, "http://host/queue");

	for (char **header = headers; *header != NULL; header += 2)
	{
		check_printable(header[1]);
		if (strcmp(header[0], BROKER_PROPERTIES) == 0)
			check_json_object(bytes_of_string(header[1]));
		else if (!header_is_property(header[0]))
			g_assert(g_strv_contains(
				(const char *const[]){"Content-Type", "Location", USER_PROPERTIES, NULL},
				header[0]));
	}
}

static void
set_lock(PGresult *row)
{
	static const uint8_t token[UUID_SIZE];

	message_row_set(row, "lock_token", (Bytes){token, UUID_SIZE});
}

/* Takes the request over. */
static void
check_send(HttpRequest *request, Bytes body, bool is_batch)
{
	g_autoptr(Job) job = job_new_without_token(NULL, NULL);
	Failure failure;
	size_t count;

	g_byte_array_append(request->body, body.data, body.size);
	if (!incoming_add_send(job, "queue", request, &count, &failure))
		check_failure(&failure);
	else if (count == 1)
	{
		g_autoptr(PGresult) row = message_row_of_send(job);

		g_assert(is_batch ||
				 same_bytes(outgoing_body((Row){row, 0}), bytes_of_array(request->body)));
		set_lock(row);
		check_response(row);
	}
	http_request_free(request);
}

static void
check_stored(char *const *lines, Bytes input)
{
	static const char *const columns[NUM_LINES] = {"property_types", "properties", "content_type"};
	g_autoptr(PGresult) row = message_row_new();

	for (int i = 0; i < NUM_LINES; i++)
	{
		g_autofree char *value = g_strconcat(i < 2 ? "\1" : "", lines[i], NULL);

		message_row_set(row, columns[i], bytes_of_string(value));
	}
	message_row_set(row, "subject", bytes_of_string(lines[2]));
	message_row_set_int(row, "expires_at", (int64_t) draw(&input, sizeof(int64_t)));
	message_row_set_int(row, "scheduled_at", (int64_t) draw(&input, sizeof(int64_t)));
	set_lock(row);
	check_response(row);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[NUM_LINES] = {BROKER_PROPERTIES, USER_PROPERTIES, "Property"};
	g_autofree char *text = g_strdup_printf("%.*s\n\n", (int) size, (const char *) data);
	g_auto(GStrv) lines = g_strsplit(text, "\n", NUM_LINES + 1);
	HttpRequest *batch = http_request_new("/");
	HttpRequest *single = http_request_new("/");
	Bytes input = {data, size};

	check_url(lines[0]);
	check_date(lines[0]);
	check_string(text);

	http_request_add_header(batch, "Content-Type", "application/vnd.microsoft.servicebus.json");
	check_send(batch, input, true);
	for (int i = 0; i < NUM_LINES; i++)
	{
		if (*lines[i] != '\0')
			http_request_add_header(single, names[i], lines[i]);
	}
	check_send(single, input, false);
	check_stored(lines, input);
	return 0;
}
