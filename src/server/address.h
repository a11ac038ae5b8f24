// address.h: socket addresses as people write them. No name is ever looked up.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} server_address;

// Reads "127.0.0.1:80", "[::1]:80" or "localhost:80". Without a port, the result has port 0.
bool server_address_parse(const char *text, bool needs_port, server_address *out);

bool server_address_is_loopback(const server_address *address);

// Use as server_address_show(address).text.
typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} server_address_text;
server_address_text server_address_show(const struct sockaddr *address);

// Returns a listening socket, and fills in the port if it was 0. On failure: -1, and errno.
int server_address_listen(server_address *address);
