/*
 * value.c
 *		Reading AMQP 1.0 values in place, with every bound checked.
 *
 * Taking a value steps over what is nested in it.  Only amqp_read() descends,
 * once, so iterating costs nothing for the depth below.
 */
#include "wire/value.h"

#include "wire/codes.h"

/* An unknown code reads as AMQP_NULL. */
static const AmqpType types[UINT8_MAX + 1] = {
	[CODE_TRUE] = AMQP_BOOLEAN,
	[CODE_FALSE] = AMQP_BOOLEAN,
	[CODE_BOOLEAN] = AMQP_BOOLEAN,
	[CODE_UBYTE] = AMQP_UBYTE,
	[CODE_USHORT] = AMQP_USHORT,
	[CODE_UINT0] = AMQP_UINT,
	[CODE_SMALL_UINT] = AMQP_UINT,
	[CODE_UINT] = AMQP_UINT,
	[CODE_ULONG0] = AMQP_ULONG,
	[CODE_SMALL_ULONG] = AMQP_ULONG,
	[CODE_ULONG] = AMQP_ULONG,
	[CODE_BYTE] = AMQP_BYTE,
	[CODE_SHORT] = AMQP_SHORT,
	[CODE_SMALL_INT] = AMQP_INT,
	[CODE_INT] = AMQP_INT,
	[CODE_SMALL_LONG] = AMQP_LONG,
	[CODE_LONG] = AMQP_LONG,
	[CODE_FLOAT] = AMQP_FLOAT,
	[CODE_DOUBLE] = AMQP_DOUBLE,
	[CODE_DECIMAL32] = AMQP_DECIMAL32,
	[CODE_DECIMAL64] = AMQP_DECIMAL64,
	[CODE_DECIMAL128] = AMQP_DECIMAL128,
	[CODE_CHAR] = AMQP_CHAR,
	[CODE_TIMESTAMP] = AMQP_TIMESTAMP,
	[CODE_UUID] = AMQP_UUID,
	[CODE_BINARY8] = AMQP_BINARY,
	[CODE_BINARY32] = AMQP_BINARY,
	[CODE_STRING8] = AMQP_STRING,
	[CODE_STRING32] = AMQP_STRING,
	[CODE_SYMBOL8] = AMQP_SYMBOL,
	[CODE_SYMBOL32] = AMQP_SYMBOL,
	[CODE_LIST0] = AMQP_LIST,
	[CODE_LIST8] = AMQP_LIST,
	[CODE_LIST32] = AMQP_LIST,
	[CODE_MAP8] = AMQP_MAP,
	[CODE_MAP32] = AMQP_MAP,
	[CODE_ARRAY8] = AMQP_ARRAY,
	[CODE_ARRAY32] = AMQP_ARRAY,
};

static bool
is_known(uint8_t code)
{
	return code == CODE_NULL || types[code] != AMQP_NULL;
}

static bool
is_signed(AmqpType type)
{
	return type >= AMQP_BYTE && type <= AMQP_LONG;
}

static bool
take_bytes(Bytes *input, size_t size, Bytes *taken)
{
	if (input->data == NULL || size > input->size)
		return false;
	*taken = (Bytes){input->data, size};
	input->data += size;
	input->size -= size;
	return true;
}

static uint64_t
big_endian(Bytes bytes)
{
	uint64_t number = 0;

	for (size_t i = 0; i < bytes.size; i++)
		number = number << 8 | bytes.data[i];
	return number;
}

static bool
take_number(Bytes *input, size_t width, uint32_t *number)
{
	Bytes bytes;

	if (!take_bytes(input, width, &bytes))
		return false;
	*number = (uint32_t) big_endian(bytes);
	return true;
}

static bool
take_code(Bytes *input, uint8_t *code)
{
	Bytes byte;

	if (!take_bytes(input, 1, &byte))
		return false;
	*code = byte.data[0];
	return true;
}

static uint64_t
fixed_bits(uint8_t code, Bytes content)
{
	uint64_t bits = big_endian(content);

	if (types[code] == AMQP_BOOLEAN)
		return code == CODE_TRUE || bits != 0;
	if (is_signed(types[code]) && content.size > 0 && content.size < sizeof(bits) &&
		content.data[0] > INT8_MAX)
		return bits | UINT64_MAX << (8 * content.size);
	return bits;
}

/* Takes what follows a known code. */
static bool
take_content(Bytes *input, uint8_t code, AmqpValue *value)
{
	unsigned width = code_width(code);
	uint32_t size;

	value->type = types[code];
	if (code < CODE_BINARY8)
	{
		if (!take_bytes(input, width, &value->content))
			return false;
		value->bits = fixed_bits(code, value->content);
		return true;
	}
	if (!take_number(input, width, &size) || !take_bytes(input, size, &value->content))
		return false;
	return code < CODE_LIST8 || take_number(&value->content, width, &value->count);
}

/*
 * Takes any descriptors and the code after them.  The standard reserves
 * descriptors other than symbols and ulongs; we bear with any simple value.
 */
static bool
take_constructor(Bytes *input, uint8_t *code, Bytes *outermost)
{
	for (int depth = 0; depth < AMQP_MAX_DEPTH && take_code(input, code); depth++)
	{
		const uint8_t *start = input->data;
		AmqpValue descriptor;

		if (*code != CODE_DESCRIBED)
			return is_known(*code);
		if (!take_code(input, code) || !is_known(*code) ||
			!take_content(input, *code, &descriptor) || amqp_is_compound(&descriptor))
			return false;
		if (depth == 0)
			*outermost = (Bytes){start, input->data - start};
	}
	return false;
}

static bool
take_value(Bytes *input, AmqpValue *value)
{
	const uint8_t *start = input->data;
	uint8_t code;

	*value = (AmqpValue){0};
	if (!take_constructor(input, &code, &value->descriptor) || !take_content(input, code, value))
		return false;
	value->encoded = (Bytes){start, input->data - start};
	return true;
}

static bool
begin_elements(const AmqpValue *compound, AmqpIterator *iterator)
{
	*iterator = (AmqpIterator){.rest = compound->content, .remaining = compound->count};

	/* Some writers leave the constructor out of an empty array. */
	if (compound->type != AMQP_ARRAY || (compound->count == 0 && compound->content.size == 0))
		return true;
	return take_constructor(&iterator->rest, &iterator->element_code,
							&iterator->element_descriptor);
}

/* Unlike GLib's, AMQP's text may hold NULs. */
static bool
is_utf8(Bytes text)
{
	const char *cursor = (const char *) text.data;
	const char *end = cursor + text.size;

	while (!g_utf8_validate_len(cursor, end - cursor, &cursor))
	{
		if (*cursor++ != '\0')
			return false;
	}
	return true;
}

static bool
check_value(const AmqpValue *value, int depth)
{
	AmqpIterator iterator;
	AmqpValue element;

	if (!amqp_is_compound(value))
		return !amqp_is_text(value) || is_utf8(value->content);
	if (depth >= AMQP_MAX_DEPTH || !begin_elements(value, &iterator))
		return false;
	if (value->type == AMQP_MAP && value->count % 2 != 0)
		return false;

	if (value->type == AMQP_ARRAY && iterator.element_code < CODE_BINARY8)
	{
		uint64_t width = code_width(iterator.element_code);

		return iterator.rest.size == width * value->count &&
			   (width > 0 || value->count <= AMQP_MAX_EMPTY_ELEMENTS);
	}
	while (iterator.remaining > 0)
	{
		if (!amqp_next(&iterator, &element) || !check_value(&element, depth + 1))
			return false;
	}
	return iterator.rest.size == 0;
}

bool
amqp_read(Bytes *input, AmqpValue *value)
{
	Bytes rest = *input;

	if (!take_value(&rest, value) || !check_value(value, 0))
	{
		*value = (AmqpValue){0};
		return false;
	}
	*input = rest;
	return true;
}

AmqpIterator
amqp_elements(const AmqpValue *compound)
{
	AmqpIterator iterator;

	if (!amqp_is_compound(compound) || !begin_elements(compound, &iterator))
		return (AmqpIterator){0};
	return iterator;
}

/* After the last, the element is a null. */
bool
amqp_next(AmqpIterator *iterator, AmqpValue *element)
{
	bool taken;

	*element = (AmqpValue){.descriptor = iterator->element_descriptor};
	if (iterator->remaining == 0)
		taken = false;
	else if (iterator->element_code == 0)
		taken = take_value(&iterator->rest, element);
	else
		taken = take_content(&iterator->rest, iterator->element_code, element);

	if (taken)
		iterator->remaining--;
	else
		*element = (AmqpValue){0};
	return taken;
}

void
amqp_fields(const AmqpValue *list, AmqpValue *fields, size_t count)
{
	AmqpIterator iterator = amqp_elements(list);

	for (size_t i = 0; i < count; i++)
		amqp_next(&iterator, &fields[i]);
}

AmqpValue
amqp_field(const AmqpValue *list, uint32_t index)
{
	AmqpIterator iterator = amqp_elements(list);
	AmqpValue element;

	for (uint32_t i = 0; amqp_next(&iterator, &element) && i < index; i++)
		;
	return element;
}

AmqpValue
amqp_lookup(const AmqpValue *map, const char *key)
{
	AmqpIterator iterator = amqp_elements(map);
	AmqpValue name;
	AmqpValue value;

	while (map->type == AMQP_MAP && amqp_next(&iterator, &name) && amqp_next(&iterator, &value))
	{
		if (amqp_is_text(&name) && bytes_spell(name.content, key))
			return value;
	}
	return (AmqpValue){0};
}

/* A null if there is none. */
static AmqpValue
descriptor_of(const AmqpValue *value)
{
	Bytes encoded = value->descriptor;
	AmqpValue descriptor;

	take_value(&encoded, &descriptor);
	return descriptor;
}

bool
amqp_is_named(const AmqpValue *value, const char *name)
{
	AmqpValue descriptor = descriptor_of(value);

	return descriptor.type == AMQP_SYMBOL && bytes_spell(descriptor.content, name);
}

bool
amqp_is_described_as(const AmqpValue *value, uint64_t code, const char *name)
{
	AmqpValue descriptor = descriptor_of(value);

	if (descriptor.type == AMQP_ULONG)
		return descriptor.bits == code;
	return name != NULL && amqp_is_named(value, name);
}

AmqpValue
amqp_described_value(const AmqpValue *value)
{
	AmqpValue inner = *value;
	Bytes rest = value->encoded;
	Bytes skipped;

	inner.descriptor = (Bytes){0};
	if (value->descriptor.data != NULL && take_bytes(&rest, 1 + value->descriptor.size, &skipped))
		take_value(&rest, &inner);
	return inner;
}

bool
amqp_integer(const AmqpValue *value, int64_t *integer)
{
	bool is_unsigned = value->type >= AMQP_UBYTE && value->type <= AMQP_ULONG;

	if (!is_signed(value->type) && !(is_unsigned && value->bits <= INT64_MAX))
		return false;
	*integer = (int64_t) value->bits;
	return true;
}

char *
amqp_text(const AmqpValue *value)
{
	const char *text = (const char *) value->content.data;

	if (!amqp_is_text(value) || !g_utf8_validate_len(text, value->content.size, NULL))
		return NULL;
	return g_strndup(text, value->content.size);
}

bool
amqp_has_symbol(const AmqpValue *symbols, const char *symbol)
{
	AmqpIterator elements = amqp_elements(symbols);
	AmqpValue element = *symbols;

	do
	{
		if (amqp_is_text(&element) && bytes_spell(element.content, symbol))
			return true;
	} while (amqp_next(&elements, &element));
	return false;
}
