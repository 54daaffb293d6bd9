/*
 * settings.c
 *		The settings of an entity: their names, types, defaults and ranges.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "model/settings.h"

#define RECEIVERS (KIND_QUEUE | KIND_SUBSCRIPTION)
#define DESTINATIONS (KIND_QUEUE | KIND_TOPIC)
#define ALL_KINDS (RECEIVERS | DESTINATIONS)

const SettingDefinition sbmsg_settings[NUM_SETTINGS] = {
	[SETTING_LOCK_DURATION] = {"lock_duration", INTERVALOID, RECEIVERS, "1 minute", MIN_LOCK_DURATION, MAX_LOCK_DURATION},
	[SETTING_MAX_DELIVERY_COUNT] = {"max_delivery_count", INT4OID, RECEIVERS, "10", 1, PG_INT32_MAX},
	[SETTING_RETRY_DELAY] = {"retry_delay", INTERVALOID, RECEIVERS, NULL, 0, MAX_DURATION},
	[SETTING_RETRY_DELAY_MAX] = {"retry_delay_max", INTERVALOID, RECEIVERS, NULL, 1, MAX_DURATION},
	[SETTING_DEFAULT_TTL] = {"default_ttl", INTERVALOID, ALL_KINDS, NULL, 1, MAX_DURATION},
	[SETTING_DEAD_LETTER_ON_EXPIRY] = {"dead_letter_on_expiry", BOOLOID, RECEIVERS, "false"},
	[SETTING_DEAD_LETTER_ON_FILTER_ERROR] = {"dead_letter_on_filter_error", BOOLOID, KIND_SUBSCRIPTION, "true"},
	[SETTING_REQUIRES_SESSION] = {"requires_session", BOOLOID, RECEIVERS, "false", .is_fixed = true},
	[SETTING_DUPLICATE_WINDOW] = {"duplicate_window", INTERVALOID, DESTINATIONS, NULL, MILLISECONDS(10), MAX_DURATION},
	[SETTING_FORWARD_TO] = {"forward_to", TEXTOID, RECEIVERS, NULL, 0, 1024},
	[SETTING_FORWARD_DEAD_LETTERS_TO] = {"forward_dead_letters_to", TEXTOID, RECEIVERS, NULL, 0, 1024},
	[SETTING_MAX_SIZE_BYTES] = {"max_size_bytes", INT8OID, DESTINATIONS, NULL, 1, PG_INT64_MAX},
	[SETTING_MAX_MESSAGE_BYTES] = {"max_message_bytes", INT4OID, DESTINATIONS, "104857600", 1, MAX_MESSAGE_BYTES},
	[SETTING_AUTO_DELETE_ON_IDLE] = {"auto_delete_on_idle", INTERVALOID, ALL_KINDS, NULL, SECONDS(1), MAX_DURATION},
	[SETTING_STATUS] = {"status", TEXTOID, ALL_KINDS, "active", 0, 1024},
	[SETTING_EXPRESS] = {"express", BOOLOID, DESTINATIONS, "false"},
	[SETTING_TEMPORARY] = {"temporary", BOOLOID, DESTINATIONS, "false", .is_fixed = true},
	[SETTING_DURABLE] = {"durable", BOOLOID, KIND_SUBSCRIPTION, "true", .is_fixed = true},
	[SETTING_SHARED] = {"shared", BOOLOID, KIND_SUBSCRIPTION, "true", .is_fixed = true},
	[SETTING_METADATA] = {"metadata", TEXTOID, ALL_KINDS, NULL, 0, 1024}};

const char *
sbmsg_entity_kind_name(EntityKind kind)
{
	if (kind == KIND_QUEUE)
		return "queue";
	return kind == KIND_TOPIC ? "topic" : "subscription";
}

NullableDatum
sbmsg_setting_default(SettingId id, EntityKind kind)
{
	const SettingDefinition *setting = &sbmsg_settings[id];
	Oid input;
	Oid parameter;

	if (setting->default_text == NULL || (setting->kinds & kind) == 0)
		return (NullableDatum){.isnull = true};
	getTypeInputInfo(setting->type, &input, &parameter);
	return (NullableDatum){OidInputFunctionCall(input, pstrdup(setting->default_text), parameter, -1)};
}

/* A month counts as 30 days.  Returns false if the result is out of range. */
static bool
interval_to_duration(const Interval *interval, Duration *duration)
{
	int64 days = (int64) interval->month * DAYS_PER_MONTH + interval->day + interval->time / USECS_PER_DAY;

	/* Also catches the infinities of PostgreSQL 17 and later. */
	if (days < -MAX_DURATION / USECS_PER_DAY || days > MAX_DURATION / USECS_PER_DAY)
		return false;
	*duration = days * USECS_PER_DAY + interval->time % USECS_PER_DAY;
	return true;
}

static char *
interval_text(Datum interval)
{
	return DatumGetCString(DirectFunctionCall1(interval_out, interval));
}

Duration
sbmsg_duration_from_interval(const char *name, Datum interval, Duration min, Duration max)
{
	Duration duration;

	if (!interval_to_duration(DatumGetIntervalP(interval), &duration) || duration < min || duration > max)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s is out of range: %s", name, interval_text(interval)),
				 max == MAX_DURATION && min > 1
					 ? errhint("Give an interval from %s to %d years.", interval_text(sbmsg_duration_to_interval(min)), MAX_DURATION_YEARS)
				 : max == MAX_DURATION
					 ? errhint("Give a %s interval of at most %d years.",
							   min > 0 ? "positive" : "zero or positive", MAX_DURATION_YEARS)
					 : errhint("Give an interval from %s to %s.",
							   interval_text(sbmsg_duration_to_interval(min)),
							   interval_text(sbmsg_duration_to_interval(max)))));
	return duration;
}

void
sbmsg_setting_check(SettingId id, Datum value)
{
	const SettingDefinition *setting = &sbmsg_settings[id];

	if (setting->type == INTERVALOID)
		sbmsg_duration_from_interval(setting->name, value, setting->min, setting->max);
	else if (setting->type == TEXTOID)
	{
		if (DatumGetInt32(DirectFunctionCall1(textlen, value)) > setting->max)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("%s is too long", setting->name),
					 errhint("Give at most %lld characters.", (long long) setting->max)));
	}
	else if (setting->type != BOOLOID)
	{
		int64 number = setting->type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);

		if (number < setting->min || number > setting->max)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("%s is out of range: %lld", setting->name, (long long) number),
					 errhint("Give a number from %lld to %lld.", (long long) setting->min, (long long) setting->max)));
	}
}

bool
sbmsg_settings_equal(const Settings *a, const Settings *b)
{
	for (int id = 0; id < NUM_SETTINGS; id++)
	{
		int16 length;
		bool by_value;

		if (a->values[id].isnull != b->values[id].isnull)
			return false;
		get_typlenbyval(sbmsg_settings[id].type, &length, &by_value);
		if (!a->values[id].isnull && !datum_image_eq(a->values[id].value, b->values[id].value, by_value, length))
			return false;
	}
	return true;
}

/* A number, duration or boolean; zero if it is unset. */
int64
sbmsg_setting_number(const Settings *settings, SettingId id)
{
	const SettingDefinition *setting = &sbmsg_settings[id];
	Datum value = settings->values[id].value;

	if (settings->values[id].isnull)
		return 0;
	switch (setting->type)
	{
		case INTERVALOID:
			return sbmsg_duration_from_interval(setting->name, value, setting->min, setting->max);
		case BOOLOID:
			return DatumGetBool(value);
		case INT4OID:
			return DatumGetInt32(value);
		default:
			return DatumGetInt64(value);
	}
}

char *
sbmsg_setting_text(const Settings *settings, SettingId id)
{
	return settings->values[id].isnull ? NULL : TextDatumGetCString(settings->values[id].value);
}
