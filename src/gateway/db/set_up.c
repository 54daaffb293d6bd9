/*
 * set_up.c
 *		What a new connection to the database runs before any other job.
 */
#include "base/program.h"
#include "db/row.h"
#include "db/set_up.h"

/*
 * The version comes before the challenge, so that it is known even if the extension is too old to
 * give one.
 */
enum
{
	QUERY_SETTINGS,
	QUERY_VERSION,
	QUERY_CHALLENGE,
};

#define LOCK_TIMEOUT G_STRINGIFY(USUAL_LOCK_WAIT_MS) "ms"

static const char settings_sql[] =
	"SELECT pg_catalog.set_config(name, value, false) "
	"FROM (VALUES ('search_path', 'pg_catalog, pg_temp'), ('default_transaction_isolation', 'read committed'), "
	"('intervalstyle', 'iso_8601'), ('timezone', 'UTC'), ('client_min_messages', 'error'), "
	"('lock_timeout', '" LOCK_TIMEOUT
	"'), ('idle_session_timeout', '0'), ('log_parameter_max_length_on_error', '0'), "
	"('plan_cache_mode', 'force_generic_plan'), ('jit', 'off')) setting (name, value)";

Job *
set_up_job(void)
{
	Job *job = job_new_without_token(NULL, NULL);

	job_query(job, settings_sql);
	job_query(job, "SELECT extversion FROM pg_extension WHERE extname = 'sbmsg'");
	job_query(job, "SELECT sb.new_token_challenge()");
	return job;
}

static bool
check_version(const PGresult *versions, Failure *reason)
{
	const char *version = PQntuples(versions) > 0 ? row_text((Row){versions, 0}, 0) : NULL;

	if (version == NULL)
		return failure_set(reason, FAILURE_BUSY,
						   "it lacks the extension; run CREATE EXTENSION sbmsg there");
	if (strverscmp(version, NEEDED_EXTENSION_VERSION) < 0)
		return failure_set(reason, FAILURE_BUSY,
						   "it has sbmsg %s, and this gateway needs " NEEDED_EXTENSION_VERSION
						   " or later; "
						   "install that, and run ALTER EXTENSION sbmsg UPDATE there",
						   version);
	return true;
}

char *
set_up_finish(const Job *job, const char *error, Failure *reason)
{
	const PGresult *versions = job_result(job, QUERY_VERSION);

	if (PQresultStatus(versions) == PGRES_TUPLES_OK && !check_version(versions, reason))
		return NULL;
	if (error != NULL)
	{
		failure_set(reason, FAILURE_BUSY, "%s", error);
		return NULL;
	}
	return g_strdup(row_text((Row){job_result(job, QUERY_CHALLENGE), 0}, 0));
}
