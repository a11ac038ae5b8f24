#include "server/access.h"

#include <string.h>

#include "server/peer.h"

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

// What follows the scheme, or NULL if the header has another.
static const char *after_scheme(const char *authorization, const char *scheme) {
    const size_t size = strlen(scheme);
    return authorization != NULL && strncasecmp(authorization, scheme, size) == 0 &&
                   authorization[size] == ' '
               ? authorization + size + strspn(authorization + size, " ")
               : NULL;
}

// It takes as long for a user who does not exist.
static const server_user *user_with_password(const server_request *request) {
    char *password = NULL;
    char *name = MHD_basic_auth_get_username_password(request->connection, &password);
    const server_user *user = NULL;
    if (name != NULL && password != NULL) {
        user = server_policy_user_named(request->policy, name);
        const hr_pg_secret secret = server_secret_of(request->owner, user, name);
        user = hr_pg_secret_matches(&secret, password) ? user : NULL;
    }
    MHD_free(name);
    MHD_free(password);
    return user;
}

// The challenge never names Basic. A browser would remember the password, and add it to the
// requests of any page.
static bool check_proof(server_request *request) {
    const char *given = header(request->connection, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *token = after_scheme(given, "Bearer");
    const bool has_users = request->policy->user_count > 0;
    const bool has_password = has_users && after_scheme(given, "Basic") != NULL;
    const server_digest digest = server_digest_of(token != NULL ? token : "");
    request->user = token != NULL  ? server_policy_user_with_token(request->policy, &digest)
                    : has_password ? user_with_password(request)
                                   : NULL;
    if (request->user != NULL) {
        return true;
    }
    server_refusal *refusal = &request->refusal;
    server_refuse(refusal, MHD_HTTP_UNAUTHORIZED, "unauthorized", "%s",
                  token != NULL  ? "the token is wrong"
                  : has_password ? "the user's name or the password is wrong"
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

bool server_access_check(server_request *request, bool is_public) {
    if (server_policy_needs_proof(request->policy)) {
        return is_public || check_proof(request);
    }
    const server_options *options = &request->owner->options;
    struct MHD_Connection *connection = request->connection;
    server_refusal *refusal = &request->refusal;
    request->user = is_public ? NULL : &request->policy->owner;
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
