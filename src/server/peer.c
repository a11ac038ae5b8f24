// TCP has no SO_PEERCRED, so the peer's socket is looked up by its addresses: see sock_diag(7).
#include "server/peer.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/system.h"

typedef struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
} diag_request;

// The attributes that follow are not needed, and are cut off.
typedef struct {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg found;
        struct nlmsgerr failure;
    };
} diag_reply;

static void copy_end(const server_address *end, __be32 address[4], __be16 *port) {
    if (end->any.sa_family == AF_INET6) {
        memcpy(address, &end->v6.sin6_addr, sizeof end->v6.sin6_addr);
        *port = end->v6.sin6_port;
    } else {
        address[0] = end->v4.sin_addr.s_addr;
        *port = end->v4.sin_port;
    }
}

// The kernel replies before `send` returns, so nothing waits.
static bool ask_kernel(const diag_request *request, diag_reply *reply) {
    const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (fd < 0) {
        return false;
    }
    // Once it is connected, no other process can send to it.
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    const bool has_reply = connect(fd, (const struct sockaddr *)&kernel, sizeof kernel) == 0 &&
                           send(fd, request, sizeof *request, 0) >= 0 &&
                           recv(fd, reply, sizeof *reply, 0) >= 0;
    const int code = errno;
    close(fd);
    errno = code;
    return has_reply;
}

// Fails, with errno, if the kernel will not tell, or if no process in this network namespace has
// the peer's socket open: then it is ENOENT.
static bool find_user(int fd, uid_t *out) {
    server_address ours = {0};
    server_address theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) != 0) {
        return false;
    }
    diag_request request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = (uint8_t)theirs.any.sa_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct inet_diag_sockid *id = &request.body.id;
    copy_end(&theirs, id->idiag_src, &id->idiag_sport);
    copy_end(&ours, id->idiag_dst, &id->idiag_dport);
    diag_reply reply = {0};
    if (!ask_kernel(&request, &reply)) {
        return false;
    }
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = reply.header.nlmsg_type == NLMSG_ERROR ? -reply.failure.error : EPROTO;
        return false;
    }
    // A socket that its owner has closed has no inode, and may be reported as root's. And for want
    // of a connection the kernel gives a listener on the same port, which has no destination.
    if (reply.found.idiag_inode == 0 || reply.found.id.idiag_dport != id->idiag_dport) {
        errno = ENOENT;
        return false;
    }
    *out = reply.found.idiag_uid;
    return true;
}

hr_status server_peer_check(int fd, hr_error *err) {
    static const char remedy[] =
        "to let others in, start it with a token, or with --allow-no-token";
    uid_t user;
    if (!find_user(fd, &user)) {
        char reason[128];
        return server_fail(err, HR_FORBIDDEN,
                           "this server answers only its own user and root, and the kernel does "
                           "not say whose this connection is (%s): %s",
                           strerror_r(errno, reason, sizeof reason), remedy);
    }
    return user == 0 || user == geteuid()
               ? HR_OK
               : server_fail(err, HR_FORBIDDEN,
                             "this server answers only its own user and root, not user %u: %s",
                             user, remedy);
}
