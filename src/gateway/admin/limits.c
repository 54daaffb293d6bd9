/*
 * limits.c
 *		The ranges in which Azure takes an entity's options, which are narrower than SQL's.
 *
 * Where the tiers differ, a value is taken if any tier has it.
 */
#include "admin/duration.h"
#include "admin/limits.h"

#define STANDARD_MESSAGE_KILOBYTES 256

static const struct
{
	const char *element;
	int64_t least;
	int64_t most;
	const char *in_words;
} durations[] = {
	{"LockDuration", 5 * G_TIME_SPAN_SECOND, 5 * G_TIME_SPAN_MINUTE, "from 5 seconds to 5 minutes"},
	{"DefaultMessageTimeToLive", G_TIME_SPAN_SECOND, DURATION_NEVER, "at least 1 second"},
	{"DuplicateDetectionHistoryTimeWindow", 20 * G_TIME_SPAN_SECOND, 7 * G_TIME_SPAN_DAY,
	 "from 20 seconds to 7 days"},
	{"AutoDeleteOnIdle", 5 * G_TIME_SPAN_MINUTE, DURATION_NEVER, "at least 5 minutes"},
};

static bool
is_entity_size(int64_t megabytes)
{
	static const int64_t sizes[] = {1024,  2048,  3072,	 4096,	5120,
									10240, 20480, 40960, 81920, UNLIMITED_MEGABYTES};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
	{
		if (megabytes == sizes[i])
			return true;
	}
	return false;
}

/* Says what the value must be; NULL if it is. */
static const char *
expected(const char *element, const char *text)
{
	int64_t number = g_ascii_strtoll(text, NULL, 10);

	if (strcmp(element, "MaxSizeInMegabytes") == 0 && !is_entity_size(number))
		return "1024, 2048, 3072, 4096, 5120, 10240, 20480, 40960, 81920, or 2147483647 for no limit";
	if (strcmp(element, "MaxMessageSizeInKilobytes") == 0 && number != STANDARD_MESSAGE_KILOBYTES &&
		(number < 1024 || number > 102400))
		return "256, or from 1024 to 102400";
	for (size_t i = 0; i < G_N_ELEMENTS(durations); i++)
	{
		if (strcmp(element, durations[i].element) == 0 && duration_parse(text, &number) &&
			(number < durations[i].least || number > durations[i].most))
			return durations[i].in_words;
	}
	return NULL;
}

bool
limits_check(const char *element, const char *text, Failure *failure)
{
	g_autofree char *word = g_strstrip(g_strdup(text));
	const char *range = expected(element, word);

	return range == NULL ||
		   failure_set(failure, FAILURE_BAD_ARGUMENT,
					   "%s must be %s, not \"%.100s\". sb.alter_entity() takes a wider range",
					   element, range, word);
}
