// peer.h: which user of this machine is at the other end of a TCP connection.
#pragma once

#include "headrace.h"

// `fd` is an accepted socket, of IPv4 or IPv6. Fails with HR_FORBIDDEN unless the peer's socket was
// made by this process's own user or root, who could both read its files anyway. From any thread.
HR_MUST_USE hr_status server_peer_check(int fd, hr_error *err);
