/*
 * description.c
 *		Azure's description of a queue, topic or subscription.
 */
#include <json.h>

#include "admin/description.h"
#include "admin/duration.h"
#include "base/program.h"

#define COUNT_DETAILS_NAMESPACE "http://schemas.microsoft.com/netservices/2011/06/servicebus"

/* Azure always has a limit and a window.  This limit, the largest that .NET reads, stands for none. */
#define UNLIMITED_MEGABYTES G_MAXINT32
#define DEFAULT_WINDOW (10 * G_TIME_SPAN_MINUTE)

#define Q (1 << KIND_QUEUE)
#define T (1 << KIND_TOPIC)
#define S (1 << KIND_SUBSCRIPTION)

typedef enum Form
{
	/* Settings that stay as they are if they are left out. */
	FORM_BOOLEAN,
	FORM_COUNT,
	FORM_KILOBYTES,
	FORM_MEGABYTES,
	FORM_DURATION,
	FORM_STATUS,

	/* Settings that the SDKs turn off by leaving them out. */
	FORM_LIFETIME,
	FORM_FORWARD,
	FORM_TEXT,

	/* The two halves of duplicate_window. */
	FORM_DETECTION,
	FORM_WINDOW,

	/* What is only written. */
	FORM_CONSTANT,
	FORM_FIGURE,
	FORM_TIME,
	FORM_COUNT_DETAILS,
} Form;

typedef struct Element
{
	const char *name;
	int kinds;
	Form form;
	const char *source; /* a column, or the constant */
} Element;

/*
 * In Azure's order, which differs by kind.  A queue has no SupportOrdering, since
 * the JavaScript SDK would then take it for a topic.
 */
static const Element elements[] = {
	{"LockDuration", Q | S, FORM_DURATION, "lock_duration"},
	{"DefaultMessageTimeToLive", T, FORM_LIFETIME, "default_ttl"},
	{"MaxSizeInMegabytes", Q | T, FORM_MEGABYTES, "max_size_bytes"},
	{"RequiresDuplicateDetection", Q | T, FORM_DETECTION, "duplicate_window"},
	{"RequiresSession", Q | S, FORM_BOOLEAN, "requires_session"},
	{"DefaultMessageTimeToLive", Q | S, FORM_LIFETIME, "default_ttl"},
	{"DeadLetteringOnMessageExpiration", Q | S, FORM_BOOLEAN, "dead_letter_on_expiry"},
	{"DeadLetteringOnFilterEvaluationExceptions", S, FORM_BOOLEAN, "dead_letter_on_filter_error"},
	{"DuplicateDetectionHistoryTimeWindow", Q | T, FORM_WINDOW, "duplicate_window"},
	{"MessageCount", S, FORM_FIGURE, "messages"},
	{"MaxDeliveryCount", Q | S, FORM_COUNT, "max_delivery_count"},
	{"EnableBatchedOperations", Q | T | S, FORM_CONSTANT, "true"},
	{"SizeInBytes", Q | T, FORM_FIGURE, "size_bytes"},
	{"MessageCount", Q, FORM_FIGURE, "messages"},
	{"IsAnonymousAccessible", Q | T, FORM_CONSTANT, "false"},
	{"AuthorizationRules", Q | T, FORM_CONSTANT, ""},
	{"Status", Q | T | S, FORM_STATUS, "status"},
	{"ForwardTo", Q | S, FORM_FORWARD, "forward_to"},
	{"CreatedAt", Q | T | S, FORM_TIME, "created_at"},
	{"UpdatedAt", Q | T | S, FORM_TIME, "updated_at"},
	{"AccessedAt", Q | T | S, FORM_TIME, "accessed_at"},
	{"UserMetadata", Q | T | S, FORM_TEXT, "metadata"},
	{"SupportOrdering", T, FORM_CONSTANT, "true"},
	{"CountDetails", Q | T | S, FORM_COUNT_DETAILS, NULL},
	{"SubscriptionCount", T, FORM_FIGURE, "subscriptions"},
	{"ForwardDeadLetteredMessagesTo", S, FORM_FORWARD, "forward_dead_letters_to"},
	{"AutoDeleteOnIdle", Q | T | S, FORM_LIFETIME, "auto_delete_on_idle"},
	{"EnablePartitioning", Q | T, FORM_CONSTANT, "false"},
	{"ForwardDeadLetteredMessagesTo", Q, FORM_FORWARD, "forward_dead_letters_to"},
	{"EntityAvailabilityStatus", Q | T | S, FORM_CONSTANT, "Available"},
	{"EnableExpress", Q | T, FORM_BOOLEAN, "express"},
	{"MaxMessageSizeInKilobytes", Q | T, FORM_KILOBYTES, "max_message_bytes"},
};

static const char *const kind_names[] = {"queue", "topic", "subscription"};
static const char *const description_names[] = {"QueueDescription", "TopicDescription", "SubscriptionDescription"};

static const char *const statuses[] = {"active", "disabled", "send_disabled", "receive_disabled"};
static const char *const azure_statuses[] = {"Active", "Disabled", "SendDisabled", "ReceiveDisabled"};

/* Gives the count if the word is not there. */
static size_t
position_of(const char *word, const char *const *words, size_t count)
{
	size_t position = 0;

	while (position < count && g_ascii_strcasecmp(word, words[position]) != 0)
		position++;
	return position;
}

static int
column(Row row, const char *name)
{
	return PQfnumber(row.result, name);
}

const char *
kind_name(Kind kind)
{
	return kind_names[kind];
}

Kind
kind_of_row(Row row)
{
	return position_of(row_text(row, column(row, "kind")), kind_names, NUM_KINDS);
}

const char *
description_name(Kind kind)
{
	return description_names[kind];
}

Kind
description_kind(const xmlNode *description)
{
	return position_of((const char *) description->name, description_names, NUM_KINDS);
}

static char *
number_text(int64_t number)
{
	return g_strdup_printf("%" G_GINT64_FORMAT, number);
}

static int64_t
rounded_up(int64_t bytes, int64_t unit)
{
	return (bytes - 1) / unit + 1;
}

static char *
shown_duration(Row row, int at, int64_t if_none)
{
	return duration_text(row_is_null(row, at) ? if_none : duration_of_interval(row_bytes(row, at)));
}

/* The text of an element that shows a column; NULL if it is left out. */
static char *
shown(const Element *element, Row row, const char *namespace_url)
{
	int at = column(row, element->source);
	size_t status;

	switch (element->form)
	{
		case FORM_BOOLEAN:
			return g_strdup(row_bool(row, at) ? "true" : "false");
		case FORM_DETECTION:
			return g_strdup(row_is_null(row, at) ? "false" : "true");
		case FORM_KILOBYTES:
			return number_text(rounded_up(row_int(row, at), KIB));
		case FORM_MEGABYTES:
			return number_text(row_is_null(row, at) ? UNLIMITED_MEGABYTES : MIN(rounded_up(row_int(row, at), MIB), UNLIMITED_MEGABYTES));
		case FORM_DURATION:
		case FORM_LIFETIME:
			return shown_duration(row, at, DURATION_NEVER);
		case FORM_WINDOW:
			return shown_duration(row, at, DEFAULT_WINDOW);
		case FORM_STATUS:
			status = position_of(row_text(row, at), statuses, G_N_ELEMENTS(statuses));
			return g_strdup(status < G_N_ELEMENTS(statuses) ? azure_statuses[status] : "Unknown");
		case FORM_FORWARD:
			return row_is_null(row, at) ? NULL : g_strconcat(namespace_url, row_text(row, at), NULL);
		case FORM_TEXT:
			return row_is_null(row, at) ? NULL : atom_legible(row_text(row, at));
		default:
			return number_text(row_int(row, at));
	}
}

/* Nothing is ever in transfer, and sb.stats counts both dead-letter queues as one. */
static void
write_count_details(xmlNode *details, Row row)
{
	atom_set(details, "xmlns:d2p1", COUNT_DETAILS_NAMESPACE);
	atom_add_number(details, "d2p1:ActiveMessageCount", row_int(row, column(row, "active")));
	atom_add_number(details, "d2p1:DeadLetterMessageCount", row_int(row, column(row, "dead_lettered")));
	atom_add_number(details, "d2p1:ScheduledMessageCount", row_int(row, column(row, "scheduled")));
	atom_add_number(details, "d2p1:TransferMessageCount", 0);
	atom_add_number(details, "d2p1:TransferDeadLetterMessageCount", 0);
}

void
description_write(xmlNode *description, Row row, const char *namespace_url)
{
	int kind = 1 << kind_of_row(row);

	for (const Element *element = elements; element < elements + G_N_ELEMENTS(elements); element++)
	{
		g_autofree char *text = NULL;

		if ((element->kinds & kind) == 0)
			continue;
		if (element->form == FORM_CONSTANT)
			atom_add(description, element->name, element->source);
		else if (element->form == FORM_TIME)
			atom_add_time(description, element->name, row_time(row, column(row, element->source)));
		else if (element->form == FORM_COUNT_DETAILS)
			write_count_details(atom_add(description, element->name, NULL), row);
		else if ((text = shown(element, row, namespace_url)) != NULL)
			atom_add(description, element->name, text);
	}
}

/* The SDKs give a destination as a URL. */
static char *
forward_path(const char *text)
{
	const char *authority = strstr(text, "://");
	const char *path = authority ? authority + 3 + strcspn(authority + 3, "/") : text;

	if (text[0] == '\0')
		return NULL;
	return g_ascii_strdown(path + strspn(path, "/"), -1);
}

/* Turns an element's text into the setting's, which is NULL for none.  If it is bad, says what is expected. */
static const char *
convert(Form form, const char *text, char **value)
{
	g_autofree char *word = g_strstrip(g_strdup(text));
	guint64 number;
	int64_t duration;
	size_t status;

	switch (form)
	{
		case FORM_BOOLEAN:
		case FORM_DETECTION:
			*value = g_strdup(xml_boolean(word));
			return *value ? NULL : "true or false";
		case FORM_COUNT:
		case FORM_KILOBYTES:
		case FORM_MEGABYTES:
			if (!g_ascii_string_to_unsigned(word, 10, 1, G_MAXINT32, &number, NULL))
				return "a whole number from 1 to 2147483647";
			if (form == FORM_MEGABYTES)
				*value = number == UNLIMITED_MEGABYTES ? NULL : number_text(number * MIB);
			else
				*value = number_text(form == FORM_KILOBYTES ? number * KIB : number);
			return NULL;
		case FORM_DURATION:
		case FORM_LIFETIME:
		case FORM_WINDOW:
			if (!duration_parse(word, &duration))
				return "an ISO 8601 duration, such as PT30S";
			*value = form == FORM_LIFETIME && duration == DURATION_NEVER ? NULL : duration_text(duration);
			return NULL;
		case FORM_STATUS:
			status = position_of(word, azure_statuses, G_N_ELEMENTS(statuses));
			if (status == G_N_ELEMENTS(statuses))
				return "Active, Disabled, SendDisabled or ReceiveDisabled";
			*value = g_strdup(statuses[status]);
			return NULL;
		case FORM_FORWARD:
			*value = forward_path(word);
			return NULL;
		default:
			*value = g_strdup(text);
			return NULL;
	}
}

/* A setting's text before and after; NULL is none, or the default. */
typedef struct Change
{
	char *before;
	char *after;
} Change;

static void
change_clear(Change *change)
{
	g_free(change->before);
	g_free(change->after);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

/* The JavaScript SDK drops line feeds from what it sends, and does not decode a carriage return. */
static bool
is_garbled_copy(const char *original, const char *copy)
{
	g_autoptr(GString) garbled = g_string_new(original);

	g_string_replace(garbled, "\n", "", 0);
	g_string_replace(garbled, "\r", "&#13;", 0);
	return original != NULL && g_strcmp0(garbled->str, copy) == 0;
}

static bool
read_element(xmlNode *description, const Element *element, const Row *current, Change *change, Failure *failure)
{
	g_autofree char *given = xml_text(xml_child(description, element->name));
	g_autofree char *present = current ? shown(element, *current, "") : NULL;
	bool is_off_if_absent = element->form == FORM_LIFETIME || element->form == FORM_FORWARD || element->form == FORM_TEXT;
	const char *expected;

	if (present != NULL)
		convert(element->form, present, &change->before);
	if (given == NULL ? !is_off_if_absent : element->form == FORM_TEXT && is_garbled_copy(present, given))
		change->after = g_strdup(change->before);
	else if (given != NULL && (expected = convert(element->form, given, &change->after)) != NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "%s must be %s, not \"%.100s\"", element->name, expected, given);
	return true;
}

/* Here a window turns detection on; in Azure it is there either way. */
static void
apply_detection(char **window, const char *detection)
{
	if (g_strcmp0(detection, "true") != 0)
		g_clear_pointer(window, g_free);
	else if (*window == NULL)
		*window = duration_text(DEFAULT_WINDOW);
}

static bool
read_settings(xmlNode *description, const Row *current, json_object *changes, Failure *failure)
{
	int kind = 1 << description_kind(description);
	g_auto(Change) detection = {0};

	for (const Element *element = elements; element < elements + G_N_ELEMENTS(elements); element++)
	{
		g_auto(Change) change = {0};

		if ((element->kinds & kind) == 0 || element->form >= FORM_CONSTANT)
			continue;
		if (!read_element(description, element, current, element->form == FORM_DETECTION ? &detection : &change, failure))
			return false;
		if (element->form == FORM_WINDOW)
		{
			apply_detection(&change.before, detection.before);
			apply_detection(&change.after, detection.after);
		}
		if (g_strcmp0(change.before, change.after) != 0)
			json_object_object_add(changes, element->source, change.after ? json_object_new_string(change.after) : NULL);
	}
	return true;
}

char *
description_read(xmlNode *description, const Row *current, Failure *failure)
{
	json_object *changes = json_object_new_object();
	char *text = NULL;

	if (xmlFirstElementChild(xml_child(description, "AuthorizationRules")) != NULL)
		failure_set(failure, FAILURE_BAD_ARGUMENT, "AuthorizationRules are not supported: use sb.grant() and sb.create_access_key() instead");
	else if (read_settings(description, current, changes, failure))
		text = g_strdup(json_object_to_json_string(changes));
	json_object_put(changes);
	return text;
}
