/*
 * headers.c
 *		Which headers stand for a message's properties.
 *
 * The list serves two ends.  A sender's cookies and credentials must not be stored
 * in its message.  And a sender must not be able to give orders to the receiver's
 * HTTP client, or to a proxy on the way, by the name of a property.
 */
#include "rest/headers.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

/* One that ends in a hyphen stands for all names that begin so. */
static const char *const reserved_names[] = {
	/* Service Bus */
	BROKER_PROPERTIES,
	USER_PROPERTIES,
	"ServiceBusSupplementaryAuthorization",
	"ServiceBusDlqSupplementaryAuthorization",
	"x-ms-",

	/* HTTP */
	"Accept",
	"Accept-",
	"Age",
	"Allow",
	"Alt-Svc",
	"Authentication-Info",
	"Authorization",
	"Cache-Control",
	"Connection",
	"Content-Disposition",
	"Content-Encoding",
	"Content-Language",
	"Content-Length",
	"Content-Location",
	"Content-MD5",
	"Content-Range",
	"Content-Type",
	"Date",
	"ETag",
	"Expect",
	"Expires",
	"From",
	"Host",
	"HTTP2-Settings",
	"If-",
	"Keep-Alive",
	"Last-Modified",
	"Link",
	"Location",
	"Max-Forwards",
	"Pragma",
	"Proxy-",
	"Range",
	"Referer",
	"Retry-After",
	"Server",
	"TE",
	"Trailer",
	"Transfer-Encoding",
	"Upgrade",
	"User-Agent",
	"Vary",
	"Via",
	"Warning",
	"WWW-Authenticate",

	/* Browsers */
	"Access-Control-",
	"Clear-Site-Data",
	"Content-Security-Policy",
	"Cookie",
	"Cross-Origin-",
	"DNT",
	"Origin",
	"Refresh",
	"Sec-",
	"Set-Cookie",
	"Strict-Transport-Security",
	"Upgrade-Insecure-Requests",
	"X-Content-Type-Options",
	"X-Frame-Options",

	/* Proxies */
	"Forwarded",
	"X-Accel-",
	"X-Amzn-",
	"X-Envoy-",
	"X-Forwarded-",
	"X-Real-IP",
	"X-Sendfile",
};

bool
header_is_property(const char *name)
{
	if (*name == '\0' || name[strspn(name, NAME_CHARACTERS)] != '\0')
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(reserved_names); i++)
	{
		const char *reserved = reserved_names[i];
		size_t length = strlen(reserved);

		if (g_ascii_strncasecmp(name, reserved, length) == 0 &&
			(name[length] == '\0' || reserved[length - 1] == '-'))
			return false;
	}
	return true;
}
