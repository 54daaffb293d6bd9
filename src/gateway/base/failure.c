/*
 * failure.c
 *		What went wrong, in the terms that Service Bus clients know.
 */
#include "base/failure.h"

static const struct
{
	const char *condition;
	int status;
} kinds[] = {
	[FAILURE_NOT_FOUND] = {"amqp:not-found", 404},
	[FAILURE_ALREADY_EXISTS] = {"com.microsoft:entity-already-exists", 409},
	[FAILURE_DISABLED] = {"com.microsoft:entity-disabled", 400},
	[FAILURE_MESSAGE_LOCK_LOST] = {"com.microsoft:message-lock-lost", 410},
	[FAILURE_SESSION_LOCK_LOST] = {"com.microsoft:session-lock-lost", 410},
	[FAILURE_SESSION_HELD] = {"com.microsoft:session-cannot-be-locked", 410},
	[FAILURE_MESSAGE_NOT_FOUND] = {"com.microsoft:message-not-found", 404},
	[FAILURE_TOO_LARGE] = {"amqp:link:message-size-exceeded", 403},
	[FAILURE_LIMIT_EXCEEDED] = {"amqp:resource-limit-exceeded", 403},
	[FAILURE_NOT_ALLOWED] = {"amqp:not-allowed", 400},
	[FAILURE_BAD_ARGUMENT] = {"com.microsoft:argument-error", 400},
	[FAILURE_MALFORMED] = {"amqp:decode-error", 400},
	[FAILURE_FRAMING] = {"amqp:connection:framing-error", 400},
	[FAILURE_FORCED] = {"amqp:connection:forced", 503},
	[FAILURE_UNAUTHORIZED] = {"amqp:unauthorized-access", 401},
	[FAILURE_NOT_IMPLEMENTED] = {"amqp:not-implemented", 501},
	[FAILURE_TIMEOUT] = {"com.microsoft:timeout", 408},
	[FAILURE_UNKNOWN_TRANSACTION] = {"amqp:transaction:unknown-id", 400},
	[FAILURE_ROLLED_BACK] = {"amqp:transaction:rollback", 400},
	[FAILURE_TRANSACTION_TIMEOUT] = {"amqp:transaction:timeout", 400},
	[FAILURE_CLIENT_ID_TAKEN] = {"amqp:invalid-field", 409},
	[FAILURE_BUSY] = {"com.microsoft:server-busy", 503},
	[FAILURE_INTERNAL] = {"amqp:internal-error", 500},
};

/* Whole codes and classes.  The first that matches counts. */
static const struct
{
	const char *prefix;
	FailureKind kind;
} sqlstates[] = {
	{"SB001", FAILURE_NOT_FOUND},
	{"SB002", FAILURE_ALREADY_EXISTS},
	{"SB003", FAILURE_DISABLED},
	{"SB004", FAILURE_MESSAGE_LOCK_LOST},
	{"SB005", FAILURE_SESSION_LOCK_LOST},
	{"SB006", FAILURE_SESSION_HELD},
	{"SB007", FAILURE_MESSAGE_NOT_FOUND},
	{"SB008", FAILURE_TOO_LARGE},
	{"SB009", FAILURE_LIMIT_EXCEEDED},
	{"SB010", FAILURE_NOT_ALLOWED},
	{"22", FAILURE_BAD_ARGUMENT},
	{"42601", FAILURE_BAD_ARGUMENT},
	{"54", FAILURE_BAD_ARGUMENT}, /* past a limit of the server's */
	{"28", FAILURE_UNAUTHORIZED},
	{"42501", FAILURE_UNAUTHORIZED},
	{"08", FAILURE_BUSY},	 /* connection */
	{"25006", FAILURE_BUSY}, /* a standby, which may yet be promoted */
	{"40", FAILURE_BUSY},	 /* deadlock */
	{"53", FAILURE_BUSY},	 /* out of memory or disk */
	{"55000", FAILURE_BUSY}, /* the extension awaits ALTER EXTENSION UPDATE */
	{"55P03", FAILURE_BUSY}, /* lock timeout */
	{"57", FAILURE_BUSY},	 /* cancelled, or shutting down */
};

bool
failure_set(Failure *failure, FailureKind kind, const char *format, ...)
{
	g_autofree char *raw = NULL;
	g_autofree char *text = NULL;
	const char *end;
	va_list arguments;

	va_start(arguments, format);
	raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	/* It may quote the client, and be cut in the middle of a character. */
	text = g_utf8_make_valid(raw, -1);
	g_strlcpy(failure->description, text, sizeof(failure->description));
	g_utf8_validate(failure->description, -1, &end);
	failure->description[end - failure->description] = '\0';
	failure->kind = kind;
	return false;
}

FailureKind
failure_kind_of_sqlstate(const char *sqlstate)
{
	for (size_t i = 0; i < G_N_ELEMENTS(sqlstates); i++)
	{
		if (g_str_has_prefix(sqlstate, sqlstates[i].prefix))
			return sqlstates[i].kind;
	}
	return FAILURE_INTERNAL;
}

const char *
failure_condition(const Failure *failure)
{
	return kinds[failure->kind].condition;
}

int
failure_status(const Failure *failure)
{
	return kinds[failure->kind].status;
}

char *
failure_describe(const Failure *failure)
{
	const char *preface = "";

	/*
	 * By these words the JavaScript SDK tells a missing entity from a network fault, and
	 * applications a lost lock.
	 */
	if (failure->kind == FAILURE_NOT_FOUND)
		preface = "The messaging entity asked for could not be found: ";
	else if (failure->kind == FAILURE_MESSAGE_LOCK_LOST)
		preface =
			"The lock supplied is invalid. Either the lock expired, or the message has already been removed "
			"from the queue: ";
	return g_strconcat(preface, failure->description, NULL);
}
