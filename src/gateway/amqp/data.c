/*
 * data.c
 *		Passing values to and from Proton.
 */
#include "amqp/data.h"

AmqpValue
data_read(pn_data_t *data, GByteArray *buffer)
{
	ssize_t size = data != NULL && pn_data_size(data) > 0 ? pn_data_encoded_size(data) : 0;
	AmqpValue value;
	Bytes encoded;

	if (size <= 0)
		return (AmqpValue){0};
	g_byte_array_set_size(buffer, size);
	size = pn_data_encode(data, (char *) buffer->data, buffer->len);
	encoded = (Bytes){buffer->data, MAX(size, 0)};
	return amqp_read(&encoded, &value) ? value : (AmqpValue){0};
}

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
