// access.h: who may be answered over HTTP.
//
// With users or a token, whoever shows a token or a password. Otherwise the server's own user and
// root, or by choice whoever can connect; but never a web page, which connects as its reader. A
// page's request either names its own site in Origin, or, after the site has pointed its name at
// this machine, in Host.
#pragma once

#include "server/request.h"

// Sets the request's user, or its refusal. `is_public` routes hold no data, so they need no proof.
bool server_access_check(server_request *request, bool is_public);
