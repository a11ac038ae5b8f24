// transaction.h: transaction blocks. No table changes within one, so all that one holds is its
// portals, and the settings to go back to.
#pragma once

#include "postgres/portal.h"

// Fails in a transaction that has failed, unless the command ends that state.
HR_MUST_USE hr_status hr_pg_transaction_check(hr_pg_session *session, const hr_pg_command *command);

// Runs BEGIN, COMMIT, ROLLBACK, a statement about a savepoint, SET or RESET. May change *tag.
HR_MUST_USE hr_status hr_pg_transaction_run(hr_pg_session *session, const hr_pg_portal *portal,
                                            const char **tag);

// Ends the transaction, be it a block or the one that each message has, and closes its portals but
// `spared`.
void hr_pg_transaction_end(hr_pg_session *session, bool commits, const hr_pg_portal *spared);
