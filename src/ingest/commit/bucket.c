// bucket.c: a table under a prefix in an object store.
//
// A draft is a temporary file. Staging sends it as a multipart upload to its final key, where it
// does not show until publishing completes the upload. An empty object in HR_LEDGER_STAGED, whose
// key holds the upload's key and id, lets others abort it.
#include <stdio.h>
#include <string.h>

#include "ingest/commit/destination.h"
#include "io/posix.h"
#include "ipc/message.h"
#include "ipc/sniff.h"
#include "remote/s3.h"

#define KEY_BYTES_MAX 1024   // As in S3.
#define PREFIX_BYTES_MAX 400 // Leaves room for the longest key within a table.
#define PART_CHARS 200       // Between slashes, for stores that keep their keys as paths.
#define COPY_BYTES_MAX UINT64_C(5000000000) // What S3 copies in one request.
#define NOTE_CHARS 64 // The most that the note of a retired file adds to its key.
#define UPLOAD_MARK ".upload/"

typedef struct {
    hr_destination base;
    hr_arena arena;
    hr_s3_path table;
    char key[2 * KEY_BYTES_MAX]; // Of the object that `locate` gave last.
} bucket;

static bucket *bucket_of(hr_destination *to) {
    return HR_CONTAINER_OF(to, bucket, base);
}

// `name` in `folder`, either of which may be empty. It lasts until the next call.
static hr_s3_path locate(bucket *self, const char *folder, const char *name) {
    const char *prefix = self->table.key;
    snprintf(self->key, sizeof self->key, "%s%s%s%s%s", prefix, prefix[0] != '\0' ? "/" : "",
             folder, folder[0] != '\0' ? "/" : "", name);
    return (hr_s3_path){self->table.bucket, self->key};
}

// ---- The ledger's files ----

static hr_status mark(hr_destination *to, const char *folder, const char *const *names,
                      size_t count, hr_error *err) {
    bucket *self = bucket_of(to);
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_s3_put_empty(self->base.s3, to->activity, locate(self, folder, names[i]), err));
    }
    return HR_OK;
}

// ---- Retiring ----

static hr_status can_retire(hr_destination *to, const char *path, bool *out, hr_error *err) {
    bucket *self = bucket_of(to);
    const hr_s3_path place = locate(self, "", path);
    hr_arena arena = hr_arena_make(to->memory);
    hr_s3_object object;
    const hr_status status =
        hr_s3_find(self->base.s3, to->activity, place, &arena, &object, out, err);
    hr_arena_release(&arena);
    HR_TRY(status);
    return *out && (object.size_bytes > COPY_BYTES_MAX ||
                    strlen(place.key) + NOTE_CHARS > KEY_BYTES_MAX)
               ? hr_fail(err, HR_UNSUPPORTED,
                         "%s/%s cannot be replaced: it is over 5 GB, or its key is too long",
                         to->name, path)
               : HR_OK;
}

static hr_status retire(hr_destination *to, const char *const *paths, size_t count, hr_error *err) {
    bucket *self = bucket_of(to);
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_s3_retire(self->base.s3, to->activity, locate(self, "", paths[i]), err));
    }
    return HR_OK;
}

// ---- Schemas ----

static hr_status take_bytes(void *buffer, uint64_t offset, hr_bytes bytes, hr_error *err) {
    (void)offset;
    hr_buffer_append(buffer, bytes.data, bytes.size);
    return hr_buffer_check(buffer, err);
}

static hr_status fetch(bucket *self, const hr_listed_file *file, uint64_t offset, uint64_t size,
                       hr_buffer *out, hr_error *err) {
    if (size == 0 || offset > file->size_bytes || size > file->size_bytes - offset) {
        return hr_fail(err, HR_CORRUPT, "it is not a whole Arrow file");
    }
    HR_TRY(hr_ipc_check_metadata_size(size, err));
    const hr_s3_path path = locate(self, "", file->name);
    const hr_s3_object object = {path.key, file->etag, file->size_bytes};
    out->size = 0;
    return hr_s3_read(self->base.s3, self->base.activity, path.bucket, &object, offset, size,
                      take_bytes, out, err);
}

static hr_status fetch_footer_schema(bucket *self, const hr_listed_file *file, hr_buffer *bytes,
                                     hr_arena *arena, hr_ipc_schema *out, hr_error *err) {
    const uint64_t end = file->size_bytes - HR_IPC_TAIL_BYTES;
    HR_TRY(fetch(self, file, end, HR_IPC_TAIL_BYTES, bytes, err));
    const uint64_t size = hr_load_u32(bytes->data);
    HR_TRY(fetch(self, file, end - size, size, bytes, err));
    hr_ipc_footer footer;
    HR_TRY(hr_ipc_footer_decode((hr_bytes){bytes->data, bytes->size}, &footer, err));
    return hr_ipc_schema_decode(&footer.schema, arena, out, err);
}

static hr_status fetch_schema(bucket *self, const hr_listed_file *file, hr_buffer *bytes,
                              hr_arena *arena, hr_ipc_schema *out, hr_error *err) {
    HR_TRY(fetch(self, file, 0, HR_MIN(file->size_bytes, HR_SNIFF_BYTES), bytes, err));
    const hr_bytes head = {bytes->data, bytes->size};
    hr_ipc_container container;
    HR_TRY(hr_ipc_sniff(head, file->size_bytes, &container, err));
    if (container == HR_IPC_FILE) {
        return fetch_footer_schema(self, file, bytes, arena, out, err);
    }
    hr_ipc_prefix prefix;
    HR_TRY(hr_ipc_prefix_decode(head, &prefix, err));
    HR_TRY(fetch(self, file, prefix.prefix_bytes, prefix.metadata_bytes, bytes, err));
    hr_ipc_message message;
    HR_TRY(hr_ipc_message_decode((hr_bytes){bytes->data, bytes->size}, &message, err));
    return message.kind == HR_IPC_HEADER_SCHEMA
               ? hr_ipc_schema_decode(&message.header, arena, out, err)
               : hr_fail(err, HR_CORRUPT, "the stream does not start with a schema");
}

static hr_status read_schema(hr_destination *to, const hr_listed_file *file, hr_arena *arena,
                             const hr_schema **out, hr_error *err) {
    hr_ipc_schema *schema = HR_NEW(arena, hr_ipc_schema, 1, err);
    if (schema == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer bytes = hr_buffer_make(to->memory);
    const hr_status status = fetch_schema(bucket_of(to), file, &bytes, arena, schema, err);
    hr_buffer_release(&bytes);
    if (status == HR_CORRUPT || status == HR_UNSUPPORTED) {
        hr_error_prefix(err, "%s/%s", to->name, file->name);
    }
    *out = &schema->schema;
    return status;
}

// ---- Drafts ----

static hr_status create(hr_destination *to, hr_draft *draft, hr_arena *arena, hr_error *err) {
    HR_TRY(hr_open_scratch(to->store->temp_dir, &draft->descriptor, err));
    draft->local_path = hr_descriptor_path(draft->descriptor, arena, err);
    draft->name = hr_arena_printf(arena, err, "a temporary file in %s", to->store->temp_dir);
    return draft->local_path != NULL && draft->name != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status finish(hr_destination *to, hr_draft *draft, hr_error *err) {
    (void)to;
    (void)draft;
    (void)err;
    return HR_OK; // It has no name, so it stays open.
}

static void drop(hr_destination *to, hr_draft *draft) {
    (void)to;
    hr_close(&draft->descriptor);
}

// The name is RUN.upload/ and then "PATH ID", escaped and cut into parts.
static hr_status note_upload(bucket *self, const hr_run *run, const char *path, const char *id,
                             hr_error *err) {
    char plain[KEY_BYTES_MAX];
    char escaped[3 * sizeof plain];
    char name[KEY_BYTES_MAX];
    snprintf(plain, sizeof plain, "%s %s", path, id);
    hr_name_escape(plain, escaped);
    size_t size = (size_t)snprintf(name, sizeof name, "%s" UPLOAD_MARK, run->text);
    for (size_t at = 0; at < strlen(escaped) && size < sizeof name; at += PART_CHARS) {
        size += (size_t)snprintf(name + size, sizeof name - size, "%s%.*s", at > 0 ? "/" : "",
                                 PART_CHARS, escaped + at);
    }
    const hr_s3_path note = locate(self, HR_LEDGER_STAGED, name);
    if (strlen(note.key) > KEY_BYTES_MAX) {
        return hr_fail(err, HR_UNSUPPORTED, "%s: this store's upload ids need a shorter prefix",
                       self->base.name);
    }
    return hr_s3_put_empty(self->base.s3, self->base.activity, note, err);
}

static hr_status stage(hr_destination *to, hr_draft *draft, uint64_t size_bytes, hr_arena *arena,
                       hr_pending_file *file, hr_error *err) {
    bucket *self = bucket_of(to);
    const char *id;
    const char *parts;
    HR_TRY(hr_s3_upload_begin(self->base.s3, to->activity, locate(self, "", file->path), arena, &id,
                              err));
    hr_status status = note_upload(self, draft->run, file->path, id, err);
    if (status == HR_OK) {
        status = hr_s3_upload_send(self->base.s3, to->activity, locate(self, "", file->path), id,
                                   draft->descriptor, size_bytes, to->uploaded_bytes, arena, &parts,
                                   err);
    }
    if (status != HR_OK) {
        hr_error ignored;
        const hr_status aborting =
            hr_s3_upload_abort(self->base.s3, NULL, locate(self, "", file->path), id, &ignored);
        (void)aborting; // It is tried again when the run is cleared.
        return status;
    }
    hr_close(&draft->descriptor);
    char *escaped = hr_arena_alloc(arena, 3 * strlen(id) + 1, err);
    if (escaped == NULL) {
        return HR_NO_MEMORY;
    }
    hr_name_escape(id, escaped);
    file->ticket = hr_arena_printf(arena, err, "%s %s", escaped, parts);
    return file->ticket != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status unstage(hr_destination *to, const char *name, hr_error *err) {
    bucket *self = bucket_of(to);
    if (strncmp(name + HR_RUN_CHARS, UPLOAD_MARK, strlen(UPLOAD_MARK)) == 0) {
        char plain[KEY_BYTES_MAX];
        size_t size = 0;
        for (const char *at = strchr(name, '/'); *at != '\0' && size + 1 < sizeof plain; at++) {
            plain[size] = *at;
            size += *at != '/';
        }
        plain[size] = '\0';
        hr_name_unescape(plain);
        char *id = plain;
        const char *path = strsep(&id, " ");
        if (id != NULL) {
            HR_TRY(
                hr_s3_upload_abort(self->base.s3, to->activity, locate(self, "", path), id, err));
        }
    }
    return hr_s3_delete(self->base.s3, to->activity, locate(self, HR_LEDGER_STAGED, name), err);
}

// ---- Committing ----

static hr_status claim(hr_destination *to, const hr_run *run, const char *path, hr_bytes contents,
                       bool *is_ours, hr_error *err) {
    (void)run;
    bucket *self = bucket_of(to);
    bool created;
    HR_TRY(
        hr_s3_create(self->base.s3, to->activity, locate(self, "", path), contents, &created, err));
    *is_ours = created;
    return HR_OK;
}

static hr_status publish(hr_destination *to, const hr_pending_file *files, size_t count,
                         bool *is_lost, hr_error *err) {
    bucket *self = bucket_of(to);
    for (size_t i = 0; i < count && !*is_lost; i++) {
        const char *ticket = files[i].ticket;
        const size_t id_size = strcspn(ticket, " ");
        char id[3 * KEY_BYTES_MAX];
        snprintf(id, sizeof id, "%.*s", (int)id_size, ticket);
        hr_name_unescape(id);
        bool exists;
        HR_TRY(hr_s3_upload_complete(self->base.s3, to->activity, locate(self, "", files[i].path),
                                     id, ticket + id_size + (ticket[id_size] == ' '), &exists,
                                     err));
        *is_lost = !exists;
    }
    return HR_OK;
}

static void close_bucket(hr_destination *to) {
    bucket *self = bucket_of(to);
    hr_s3_close(self->base.s3);
    hr_arena_release(&self->arena);
    hr_free(to->memory, self, sizeof *self);
}

static const hr_destination_methods methods = {
    .list = hr_destination_list,
    .read_schema = read_schema,
    .mark = mark,
    .can_retire = can_retire,
    .retire = retire,
    .create = create,
    .finish = finish,
    .drop = drop,
    .stage = stage,
    .unstage = unstage,
    .claim = claim,
    .publish = publish,
    .close = close_bucket,
};

static hr_status connect_to(bucket *self, hr_error *err) {
    HR_TRY(hr_s3_parse_url(self->base.name, &self->arena, &self->table, err));
    if (strlen(self->table.key) > PREFIX_BYTES_MAX) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "the prefix of a table has at most %d bytes",
                       PREFIX_BYTES_MAX);
    }
    return hr_s3_open(self->base.memory, &self->base.s3, err);
}

hr_status hr_bucket_open(const hr_destination *base, hr_destination **out, hr_error *err) {
    bucket *self = hr_alloc(base->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (bucket){.base = *base, .arena = hr_arena_make(base->memory)};
    self->base.methods = &methods;
    const hr_status status = connect_to(self, err);
    if (status != HR_OK) {
        close_bucket(&self->base);
        return status;
    }
    *out = &self->base;
    return HR_OK;
}
