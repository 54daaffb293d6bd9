/*
 * fuzz_value.c
 *		Any bytes as an AMQP value.  What is accepted can be walked to its end,
 *		and written again.
 */
#include "fuzz.h"
#include "wire/writer.h"

/* Writes it without descriptors, and arrays as lists.  Gives the number of values. */
static size_t
rewrite(GByteArray *out, const AmqpValue *value)
{
	AmqpIterator iterator = amqp_elements(value);
	AmqpValue element;
	size_t total = 1;
	size_t opened;
	uint32_t count = 0;

	g_free(amqp_text(value));
	g_assert(amqp_described_value(value).type == value->type);
	if (value->type == AMQP_NULL)
		amqp_put_null(out);
	else if (value->type <= AMQP_DOUBLE || value->type == AMQP_CHAR ||
			 value->type == AMQP_TIMESTAMP)
		amqp_put_integer(out, value->type, (int64_t) value->bits);
	else if (!amqp_is_compound(value))
		amqp_put_bytes(out, value->type, value->content);
	else
	{
		opened = amqp_open(out, value->type == AMQP_MAP ? AMQP_MAP : AMQP_LIST);
		for (; amqp_next(&iterator, &element); count++)
			total += rewrite(out, &element);
		amqp_close(out, opened);
	}
	g_assert(count == value->count);
	return total;
}

static void
check_alike(const AmqpValue *value, const AmqpValue *copy)
{
	AmqpIterator iterators[] = {amqp_elements(value), amqp_elements(copy)};
	AmqpValue elements[2];

	g_assert(copy->type == (value->type == AMQP_ARRAY ? AMQP_LIST : value->type));
	g_assert(copy->bits == value->bits && copy->count == value->count);
	if (value->type > AMQP_LONG && !amqp_is_compound(value))
		g_assert(same_bytes(value->content, copy->content));
	while (amqp_next(&iterators[0], &elements[0]) && amqp_next(&iterators[1], &elements[1]))
		check_alike(&elements[0], &elements[1]);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	Bytes input = {data, size};
	AmqpValue value;
	AmqpValue copy;

	if (!amqp_read(&input, &value))
	{
		g_assert(input.size == size && value.type == AMQP_NULL);
		return 0;
	}
	g_assert(value.encoded.data == data && value.encoded.size + input.size == size);
	amqp_lookup(&value, "key");
	g_assert(amqp_field(&value, value.count).type == AMQP_NULL);
	g_assert_cmpuint(rewrite(out, &value), <=, size * AMQP_MAX_EMPTY_ELEMENTS);

	input = bytes_of_array(out);
	g_assert_true(amqp_read(&input, &copy) && input.size == 0);
	check_alike(&value, &copy);
	return 0;
}
