#include "server/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "server/system.h"

hr_status server_tls_load(const char *chain_path, const char *key_path,
                          gnutls_certificate_credentials_t *out, hr_error *err) {
    *out = NULL;
    int code = gnutls_certificate_allocate_credentials(out);
    if (code >= 0) {
        code =
            gnutls_certificate_set_x509_key_file(*out, chain_path, key_path, GNUTLS_X509_FMT_PEM);
    }
    return code >= 0 ? HR_OK
                     : server_fail(err, HR_IO, "cannot use the certificate %s with the key %s: %s",
                                   chain_path, key_path, gnutls_strerror(code));
}

bool server_link_encrypt(server_link *link, gnutls_certificate_credentials_t certificate,
                         unsigned patience_ms) {
    gnutls_session_t tls;
    if (gnutls_init(&tls, GNUTLS_SERVER) < 0) {
        return false;
    }
    gnutls_transport_set_int(tls, link->fd);
    gnutls_handshake_set_timeout(tls, patience_ms);
    gnutls_record_set_timeout(tls, patience_ms);
    int code = gnutls_priority_set_direct(tls, SERVER_TLS_PRIORITIES, NULL);
    if (code >= 0) {
        code = gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, certificate);
    }
    if (code >= 0) {
        do {
            code = gnutls_handshake(tls);
        } while (code == GNUTLS_E_INTERRUPTED);
    }
    if (code < 0) {
        gnutls_alert_send_appropriate(tls, code);
        gnutls_deinit(tls);
        return false;
    }
    link->tls = tls;
    return true;
}

bool server_link_has_pending(const server_link *link) {
    return link->tls != NULL && gnutls_record_check_pending(link->tls) > 0;
}

ssize_t server_link_send(server_link *link, const void *data, size_t size) {
    if (link->tls == NULL) {
        return send(link->fd, data, size, 0);
    }
    const ssize_t result = gnutls_record_send(link->tls, data, size);
    errno = result == GNUTLS_E_INTERRUPTED ? EINTR : result == GNUTLS_E_AGAIN ? EAGAIN : EPIPE;
    return result >= 0 ? result : -1;
}

ssize_t server_link_receive(server_link *link, void *data, size_t size) {
    if (link->tls == NULL) {
        return recv(link->fd, data, size, 0);
    }
    // A record that holds no data, such as a change of keys, gives GNUTLS_E_AGAIN.
    const ssize_t result = gnutls_record_recv(link->tls, data, size);
    errno = result == GNUTLS_E_INTERRUPTED || result == GNUTLS_E_AGAIN ? EINTR : EPIPE;
    return result >= 0 ? result : -1;
}

void server_link_end(server_link *link) {
    if (link->tls != NULL) {
        fcntl(link->fd, F_SETFL, O_NONBLOCK); // A client that does not read is not waited for.
        gnutls_bye(link->tls, GNUTLS_SHUT_WR);
        gnutls_deinit(link->tls);
        link->tls = NULL;
    }
}
