#include "server/access.h"

#include <string.h>

#include "server/peer.h"

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

// The work done depends on the length of the guess, and not on how much of it is right.
static bool is_token(const char *guess, const char *token) {
    const size_t guess_size = strlen(guess);
    const size_t token_size = strlen(token);
    volatile size_t difference = guess_size ^ token_size;
    for (size_t i = 0; i < guess_size; i++) {
        difference |= (unsigned char)(guess[i] ^ token[i % token_size]);
    }
    return difference == 0;
}

static bool check_token(const char *token, struct MHD_Connection *connection,
                        server_refusal *refusal) {
    static const char scheme[] = "Bearer ";
    const char *given = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    const bool is_bearer = given != NULL && strncasecmp(given, scheme, strlen(scheme)) == 0;
    if (is_bearer) {
        given += strlen(scheme);
        if (is_token(given + strspn(given, " "), token)) {
            return true;
        }
    }
    server_refuse(refusal, MHD_HTTP_UNAUTHORIZED, "unauthorized", "%s",
                  is_bearer ? "the token is wrong"
                            : "this server needs the header \"Authorization: Bearer TOKEN\"");
    refusal->head.header = MHD_HTTP_HEADER_WWW_AUTHENTICATE;
    refusal->head.header_value = "Bearer";
    return false;
}

static bool check_user(struct MHD_Connection *connection, server_refusal *refusal) {
    const int fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    hr_error err;
    if (server_peer_check(fd, &err) == HR_OK) {
        return true;
    }
    *refusal = server_refusal_of(&err);
    return false;
}

// The port does not count: a tunnel or a container may have changed it.
static bool is_own_host(const server_options *options, const char *host) {
    server_address address;
    if (server_address_parse(host, false, &address) &&
        (server_address_is_loopback(&address) || !server_address_is_loopback(&options->address))) {
        return true;
    }
    for (const char *const *name = options->hosts; *name != NULL; name++) {
        const size_t size = strlen(*name);
        if (strncasecmp(host, *name, size) == 0 && (host[size] == '\0' || host[size] == ':')) {
            return true;
        }
    }
    return false;
}

// Here the port does count: another port of this machine is another site.
static bool is_same_origin(const char *origin, const char *host) {
    const char *separator = strstr(origin, "://");
    return separator != NULL && host != NULL && strcasecmp(separator + strlen("://"), host) == 0;
}

bool server_access_check(const server_options *options, struct MHD_Connection *connection,
                         bool is_public, server_refusal *refusal) {
    if (options->token != NULL) {
        return is_public || check_token(options->token, connection, refusal);
    }
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    if (host != NULL && !is_own_host(options, host)) {
        return server_refuse(refusal, MHD_HTTP_FORBIDDEN, "forbidden",
                             "the host \"%.200s\" is not this server's: start it with a token, or "
                             "with --allow-host",
                             host);
    }
    const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    if (origin != NULL && !is_same_origin(origin, host)) {
        return server_refuse(refusal, MHD_HTTP_FORBIDDEN, "forbidden",
                             "a page from \"%.200s\" may not use a server that has no token",
                             origin);
    }
    return is_public || options->allows_anyone || check_user(connection, refusal);
}
