/*
 * data.c
 *		Passing values to Proton.
 */
#include "amqp/data.h"

void
data_put_map_key(pn_data_t *data, const char *symbol)
{
	pn_data_clear(data);
	pn_data_put_map(data);
	pn_data_enter(data);
	pn_data_put_symbol(data, pn_bytes(strlen(symbol), symbol));
}

void
condition_set(pn_condition_t *condition, const Failure *failure)
{
	g_autofree char *description = failure_describe(failure);

	pn_condition_set_name(condition, failure_condition(failure));
	pn_condition_set_description(condition, description);
}
