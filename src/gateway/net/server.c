/*
 * server.c
 *		The listening sockets.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "net/server.h"

#define CROWDED_PAUSE_MS 10
#define ERROR_PAUSE_MS 1000

static struct addrinfo *addresses;
static SSL_CTX *tls_context;
static GPtrArray *listeners;
static struct event *resume_timer;
static PeerServer peer_server;

static char *
describe_address(const struct sockaddr *address, socklen_t length)
{
	char host[NI_MAXHOST] = "";
	char port[NI_MAXSERV] = "";

	getnameinfo(address, length, host, sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static bool
is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *) address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *) address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool
resolve_address(const char *address)
{
	struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
	const char *colon = strrchr(address, ':');
	g_autofree char *host = NULL;
	int error;

	if (colon == NULL || colon == address || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL))
	{
		log_line("--listen takes HOST:PORT, not \"%s\"", address);
		return false;
	}
	if (address[0] == '[' && colon[-1] == ']')
		host = g_strndup(address + 1, colon - address - 2);
	else
		host = g_strndup(address, colon - address);

	error = getaddrinfo(host, colon + 1, &hints, &addresses);
	if (error != 0)
		log_line("could not resolve \"%s\": %s", host, gai_strerror(error));
	return error == 0;
}

static bool
load_certificate(void)
{
	tls_context = SSL_CTX_new(TLS_server_method());
	if (tls_context == NULL ||
		!SSL_CTX_use_certificate_chain_file(tls_context, settings.tls_cert) ||
		!SSL_CTX_use_PrivateKey_file(tls_context, settings.tls_key, SSL_FILETYPE_PEM) ||
		!SSL_CTX_check_private_key(tls_context))
	{
		char reason[256];

		ERR_error_string_n(ERR_get_error(), reason, sizeof(reason));
		log_line("could not use certificate \"%s\" with key \"%s\": %s", settings.tls_cert, settings.tls_key, reason);
		return false;
	}
	SSL_CTX_set_min_proto_version(tls_context, TLS1_2_VERSION);
	SSL_CTX_set_options(tls_context, SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_mode(tls_context, SSL_MODE_RELEASE_BUFFERS);
	return true;
}

bool
server_configure(void)
{
	const char *default_address = settings.tls_cert ? "127.0.0.1:5671" : "127.0.0.1:5672";

	if (!resolve_address(settings.listen ? settings.listen : default_address))
		return false;
	if (settings.tls_cert != NULL)
		return load_certificate();

	for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next)
	{
		if (!is_loopback(address->ai_addr) && !settings.allow_plaintext)
		{
			log_line("%s is not a loopback address: give --tls-cert and --tls-key, or --allow-plaintext", settings.listen);
			return false;
		}
	}
	return true;
}

static void
pause_accepting(int milliseconds)
{
	for (unsigned i = 0; i < listeners->len; i++)
		evconnlistener_disable(listeners->pdata[i]);
	timer_set(resume_timer, milliseconds);
}

static void
resume_accepting(evutil_socket_t socket, short what, void *argument)
{
	if (!peers_make_room())
	{
		timer_set(resume_timer, CROWDED_PAUSE_MS);
		return;
	}
	for (unsigned i = 0; i < listeners->len; i++)
		evconnlistener_enable(listeners->pdata[i]);
}

static struct bufferevent *
wrap_socket(evutil_socket_t socket)
{
	const int options = BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS;
	const int on = 1;

	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (tls_context == NULL)
		return bufferevent_socket_new(event_loop, socket, options);
	return bufferevent_openssl_socket_new(event_loop, socket, SSL_new(tls_context), BUFFEREVENT_SSL_ACCEPTING, options);
}

static void
on_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address, int length, void *argument)
{
	g_autofree char *name = describe_address(address, length);
	struct bufferevent *wrapped = peer_count() < (unsigned) settings.max_connections ? wrap_socket(socket) : NULL;

	if (wrapped == NULL)
	{
		log_line("%s: refused, since there are too many connections", name);
		evutil_closesocket(socket);
		return;
	}
	peer_accept(wrapped, name, peer_server);
	if (!peers_make_room())
		pause_accepting(CROWDED_PAUSE_MS);
}

static void
on_accept_error(struct evconnlistener *listener, void *argument)
{
	log_line("could not accept a connection: %s", g_strerror(errno));
	pause_accepting(ERROR_PAUSE_MS);
}

static void
announce(struct evconnlistener *listener)
{
	struct sockaddr_storage address = {0};
	socklen_t length = sizeof(address);
	g_autofree char *name = NULL;

	getsockname(evconnlistener_get_fd(listener), (struct sockaddr *) &address, &length);
	name = describe_address((struct sockaddr *) &address, length);
	log_line("listening on %s", name);
}

/* A name such as localhost may have an address that this machine lacks. */
static bool
listen_on(const struct addrinfo *address)
{
	struct evconnlistener *listener =
		evconnlistener_new_bind(event_loop, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_REUSEABLE, SOMAXCONN,
								address->ai_addr, (int) address->ai_addrlen);

	if (listener == NULL)
	{
		int error = errno;
		g_autofree char *name = describe_address(address->ai_addr, address->ai_addrlen);

		log_line("could not listen on %s: %s", name, g_strerror(error));
		return error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
	}
	evconnlistener_set_error_cb(listener, on_accept_error);
	g_ptr_array_add(listeners, listener);
	return true;
}

bool
server_start(PeerServer serve)
{
	peer_server = serve;
	listeners = g_ptr_array_new();
	resume_timer = evtimer_new(event_loop, resume_accepting, NULL);
	for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next)
	{
		if (!listen_on(address))
			return false;
	}
	for (unsigned i = 0; i < listeners->len; i++)
		announce(listeners->pdata[i]);
	return listeners->len > 0;
}

void
server_stop(void)
{
	for (unsigned i = 0; i < listeners->len; i++)
		evconnlistener_free(listeners->pdata[i]);
	g_ptr_array_unref(listeners);
	event_free(resume_timer);
}
