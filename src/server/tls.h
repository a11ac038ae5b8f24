// tls.h: certificates, and a socket that may be encrypted. GnuTLS does the work.
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>
#include <sys/types.h>

#include "headrace.h"

// For both protocols: the library's choice of ciphers, and no version before 1.2.
#define SERVER_TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

// Reads two files in PEM, and checks that they belong together. The caller frees an *out that is
// not NULL, whatever the result.
HR_MUST_USE hr_status server_tls_load(const char *chain_path, const char *key_path,
                                      gnutls_certificate_credentials_t *out, hr_error *err);

// A blocking socket. For one thread at a time.
typedef struct {
    int fd;
    gnutls_session_t tls; // NULL while it is in the clear.
} server_link;

// Makes the handshake, within `patience_ms`, which then also limits the wait for the rest of a
// record. Borrows `certificate` until the link is ended.
bool server_link_encrypt(server_link *link, gnutls_certificate_credentials_t certificate,
                         unsigned patience_ms);

// Whether bytes are waiting that a poll of the socket would not show.
bool server_link_has_pending(const server_link *link);

// Like send and recv. They fail with EINTR if the call is to be repeated, and with EAGAIN after the
// socket's time limit for sending.
ssize_t server_link_send(server_link *link, const void *data, size_t size);
ssize_t server_link_receive(server_link *link, void *data, size_t size);

// Leaves the socket open.
void server_link_end(server_link *link);
