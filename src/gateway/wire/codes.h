/*
 * codes.h
 *		The format codes of AMQP 1.0, for value.c and writer.c.
 *
 * A code's high four bits say how its value is laid out.
 */
#ifndef SBMSG_GATEWAY_CODES_H
#define SBMSG_GATEWAY_CODES_H

typedef enum FormatCode
{
	CODE_DESCRIBED = 0x00,
	CODE_NULL = 0x40,
	CODE_TRUE = 0x41,
	CODE_FALSE = 0x42,
	CODE_UINT0 = 0x43,
	CODE_ULONG0 = 0x44,
	CODE_LIST0 = 0x45,
	CODE_UBYTE = 0x50,
	CODE_BYTE = 0x51,
	CODE_SMALL_UINT = 0x52,
	CODE_SMALL_ULONG = 0x53,
	CODE_SMALL_INT = 0x54,
	CODE_SMALL_LONG = 0x55,
	CODE_BOOLEAN = 0x56,
	CODE_USHORT = 0x60,
	CODE_SHORT = 0x61,
	CODE_UINT = 0x70,
	CODE_INT = 0x71,
	CODE_FLOAT = 0x72,
	CODE_CHAR = 0x73,
	CODE_DECIMAL32 = 0x74,
	CODE_ULONG = 0x80,
	CODE_LONG = 0x81,
	CODE_DOUBLE = 0x82,
	CODE_TIMESTAMP = 0x83,
	CODE_DECIMAL64 = 0x84,
	CODE_DECIMAL128 = 0x94,
	CODE_UUID = 0x98,
	CODE_BINARY8 = 0xa0,
	CODE_STRING8 = 0xa1,
	CODE_SYMBOL8 = 0xa3,
	CODE_BINARY32 = 0xb0,
	CODE_STRING32 = 0xb1,
	CODE_SYMBOL32 = 0xb3,
	CODE_LIST8 = 0xc0,
	CODE_MAP8 = 0xc1,
	CODE_LIST32 = 0xd0,
	CODE_MAP32 = 0xd1,
	CODE_ARRAY8 = 0xe0,
	CODE_ARRAY32 = 0xf0,
} FormatCode;

/* The bytes of a fixed value, or else of its size and of its count. */
static inline unsigned
code_width(unsigned code)
{
	static const unsigned char widths[16] = {0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 1, 4, 1, 4, 1, 4};

	return widths[code >> 4];
}

#endif
