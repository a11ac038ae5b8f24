#include "server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// `text` is what follows the host: nothing, or a colon and a number.
static bool parse_port(const char *text, bool is_needed, in_port_t *out) {
    *out = 0;
    if (text[0] != ':') {
        return text[0] == '\0' && !is_needed;
    }
    char *end;
    const unsigned long port = strtoul(text + 1, &end, 10);
    *out = htons((uint16_t)port);
    return text[1] >= '0' && text[1] <= '9' && *end == '\0' && port <= UINT16_MAX;
}

bool server_address_parse(const char *text, bool needs_port, server_address *out) {
    memset(out, 0, sizeof *out);
    const bool is_v6 = text[0] == '[';
    const char *start = text + is_v6;
    const size_t size = strcspn(start, is_v6 ? "]" : ":");
    char host[INET6_ADDRSTRLEN] = {0};
    if (size >= sizeof host || (is_v6 && start[size] != ']')) {
        return false;
    }
    memcpy(host, start, size);
    if (is_v6) {
        out->v6.sin6_family = AF_INET6;
        return inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1 &&
               parse_port(start + size + 1, needs_port, &out->v6.sin6_port);
    }
    out->v4.sin_family = AF_INET;
    const char *number = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return inet_pton(AF_INET, number, &out->v4.sin_addr) == 1 &&
           parse_port(start + size, needs_port, &out->v4.sin_port);
}

bool server_address_is_loopback(const server_address *address) {
    if (address->any.sa_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    }
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static socklen_t size_of(const struct sockaddr *address) {
    return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                          : sizeof(struct sockaddr_in);
}

server_address_text server_address_show(const struct sockaddr *address) {
    server_address copy = {0};
    memcpy(&copy, address, size_of(address));
    char host[INET6_ADDRSTRLEN] = {0};
    server_address_text result;
    if (address->sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &copy.v6.sin6_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "[%s]:%d", host, ntohs(copy.v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &copy.v4.sin_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "%s:%d", host, ntohs(copy.v4.sin_port));
    }
    return result;
}

int server_address_listen(server_address *address) {
    const int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        return -1;
    }
    const int on = 1;
    socklen_t size = size_of(&address->any);
    // Accepted sockets inherit TCP_NODELAY.
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address->any, &size) != 0) {
        const int code = errno;
        close(fd);
        errno = code;
        return -1;
    }
    return fd;
}
