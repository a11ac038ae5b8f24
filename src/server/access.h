// access.h: who may be answered.
//
// With a token, whoever shows it. Without one, whoever can connect, but for a web page, which
// connects from its reader's machine. A page's request either names its own site in Origin, or,
// after the site has pointed its name at this machine, in Host.
#pragma once

#include "server/reply.h"
#include "server/server.h"

// `is_public` routes need no token.
bool server_access_check(const server_options *options, struct MHD_Connection *connection,
                         bool is_public, server_refusal *refusal);
