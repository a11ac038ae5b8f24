#include "postgres/transaction.h"

struct hr_pg_savepoint {
    hr_pg_savepoint *older;
    hr_pg_settings settings;
    hr_pg_settings lasting;
    char name[];
};

static hr_status push(hr_pg_session *session, const char *name) {
    const size_t size = strlen(name) + 1;
    hr_pg_savepoint *point =
        hr_alloc(session->memory, sizeof *point + size, &session->failure.error);
    if (point == NULL) {
        return HR_NO_MEMORY;
    }
    point->older = session->savepoints;
    point->settings = session->settings;
    point->lasting = session->lasting;
    memcpy(point->name, name, size);
    session->savepoints = point;
    return HR_OK;
}

static void pop_down_to(hr_pg_session *session, const hr_pg_savepoint *kept) {
    while (session->savepoints != kept) {
        hr_pg_savepoint *point = session->savepoints;
        session->savepoints = point->older;
        hr_free(session->memory, point, sizeof *point + strlen(point->name) + 1);
    }
}

void hr_pg_transaction_end(hr_pg_session *session, bool commits, const hr_pg_portal *spared) {
    for (const hr_pg_savepoint *point = session->savepoints; point != NULL; point = point->older) {
        if (!commits && point->older == NULL) {
            session->lasting = point->lasting;
        }
    }
    pop_down_to(session, NULL);
    session->settings = session->lasting;
    session->has_failed = false;
    hr_pg_portal_close_all(session, spared, true);
}

hr_status hr_pg_transaction_check(hr_pg_session *session, const hr_pg_command *command) {
    const hr_pg_command_kind kind = command->kind;
    return !session->has_failed || kind == HR_PG_COMMIT || kind == HR_PG_ROLLBACK ||
                   kind == HR_PG_ROLLBACK_TO || kind == HR_PG_EMPTY
               ? HR_OK
               : hr_pg_fail(
                     &session->failure, "25P02",
                     "a statement has failed in this transaction, so it takes no other until "
                     "ROLLBACK");
}

static void warn(hr_pg_session *session, const char *sqlstate, const char *message) {
    hr_pg_failure warning;
    (void)hr_pg_fail(&warning, sqlstate, "%s", message);
    hr_pg_put_failure(&session->out, "WARNING", &warning);
}

static hr_status assign(hr_pg_session *session, const hr_pg_command *command) {
    for (size_t i = 0; i < HR_COUNT_OF(command->assignments); i++) {
        const hr_pg_assignment *each = &command->assignments[i];
        size_t index;
        if (each->name == NULL) {
            continue;
        }
        HR_TRY(hr_pg_settings_assign(&session->settings, &session->defaults, each->name,
                                     each->value, session->memory, &session->failure));
        if (!each->is_local && hr_pg_setting_find(each->name, &index)) {
            memcpy(session->lasting.values[index], session->settings.values[index],
                   HR_PG_SETTING_BYTES);
        }
    }
    return HR_OK;
}

static hr_status begin(hr_pg_session *session, const hr_pg_command *command) {
    if (session->savepoints != NULL) {
        warn(session, "25001", "a transaction is under way already");
        return assign(session, command);
    }
    HR_TRY(assign(session, command));
    return push(session, "");
}

static hr_status run_savepoint(hr_pg_session *session, const hr_pg_command *command) {
    if (session->savepoints == NULL) {
        return hr_pg_fail(&session->failure, "25P01", "savepoints exist only after BEGIN");
    }
    if (command->kind == HR_PG_SAVEPOINT) {
        return push(session, command->name);
    }
    const hr_pg_savepoint *point = session->savepoints;
    while (point->older != NULL && strcmp(point->name, command->name) != 0) {
        point = point->older;
    }
    if (point->older == NULL) {
        return hr_pg_fail(&session->failure, "3B001", "the savepoint \"%.100s\" does not exist",
                          command->name);
    }
    if (command->kind == HR_PG_ROLLBACK_TO) {
        session->settings = point->settings;
        session->lasting = point->lasting;
        session->has_failed = false;
    }
    pop_down_to(session, command->kind == HR_PG_ROLLBACK_TO ? point : point->older);
    return HR_OK;
}

hr_status hr_pg_transaction_run(hr_pg_session *session, const hr_pg_portal *portal,
                                const char **tag) {
    const hr_pg_command *command = &portal->statement->command;
    switch (command->kind) {
    case HR_PG_BEGIN:
        return begin(session, command);
    case HR_PG_COMMIT:
    case HR_PG_ROLLBACK:
        if (session->savepoints == NULL) {
            warn(session, "25P01", "no transaction is under way");
        }
        *tag = session->has_failed ? "ROLLBACK" : *tag;
        hr_pg_transaction_end(session, command->kind == HR_PG_COMMIT && !session->has_failed,
                              portal);
        return HR_OK;
    case HR_PG_SET:
        return assign(session, command);
    case HR_PG_RESET_ALL:
        session->settings = session->lasting = session->defaults;
        return HR_OK;
    default:
        return run_savepoint(session, command);
    }
}
