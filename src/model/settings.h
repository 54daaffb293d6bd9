/*
 * settings.h
 *		The settings of an entity: their names, types, defaults and ranges.
 */
#ifndef SBMSG_MODEL_SETTINGS_H
#define SBMSG_MODEL_SETTINGS_H

#include "clock.h"

#define MAX_MESSAGE_BYTES (100 * 1024 * 1024)
#define MIN_LOCK_DURATION MILLISECONDS(10)
#define MAX_LOCK_DURATION USECS_PER_DAY

typedef enum EntityKind
{
	KIND_QUEUE = 1 << 0,
	KIND_TOPIC = 1 << 1,
	KIND_SUBSCRIPTION = 1 << 2
} EntityKind;

/* Each has a column of the same name in the entity table. */
typedef enum SettingId
{
	SETTING_LOCK_DURATION,
	SETTING_MAX_DELIVERY_COUNT,
	SETTING_RETRY_DELAY,
	SETTING_RETRY_DELAY_MAX,
	SETTING_DEFAULT_TTL,
	SETTING_DEAD_LETTER_ON_EXPIRY,
	SETTING_DEAD_LETTER_ON_FILTER_ERROR,
	SETTING_REQUIRES_SESSION,
	SETTING_DUPLICATE_WINDOW,
	SETTING_FORWARD_TO,
	SETTING_FORWARD_DEAD_LETTERS_TO,
	SETTING_MAX_SIZE_BYTES,
	SETTING_MAX_MESSAGE_BYTES,
	SETTING_AUTO_DELETE_ON_IDLE,
	SETTING_STATUS,
	SETTING_EXPRESS,
	SETTING_TEMPORARY,
	SETTING_DURABLE,
	SETTING_SHARED,
	SETTING_METADATA
} SettingId;

#define NUM_SETTINGS (SETTING_METADATA + 1)

typedef struct SettingDefinition
{
	const char *name;
	Oid type;
	int kinds;				  /* the EntityKinds that have it */
	const char *default_text; /* NULL for none */
	int64 min;				  /* of a number, a duration or a text's length */
	int64 max;
	bool is_fixed; /* at creation */
} SettingDefinition;

typedef struct Settings
{
	NullableDatum values[NUM_SETTINGS];
} Settings;

extern const SettingDefinition sbmsg_settings[NUM_SETTINGS];

extern const char *sbmsg_entity_kind_name(EntityKind kind);
extern NullableDatum sbmsg_setting_default(SettingId id, EntityKind kind);
extern void sbmsg_setting_check(SettingId id, Datum value);
extern bool sbmsg_settings_equal(const Settings *a, const Settings *b);
extern int64 sbmsg_setting_number(const Settings *settings, SettingId id);
extern char *sbmsg_setting_text(const Settings *settings, SettingId id);
extern Duration sbmsg_duration_from_interval(const char *name, Datum interval, Duration min, Duration max);

#endif
