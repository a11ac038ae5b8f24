// list.c: ListObjectsV2. A page is parsed only once it is whole, so a retry visits nothing twice.
#include <stdlib.h>
#include <string.h>

#include "remote/client.h"
#include "remote/xml.h"
#include "text/parse.h"

#define ROOT "ListBucketResult"
#define TEXT_BYTES (4 * HR_KIB)

typedef struct {
    hr_request request;
    hr_s3_visit_function *visit;
    void *context;
    const char *passed;        // The name of folders that need not be listed; or NULL.
    char last_key[TEXT_BYTES]; // Or what the listing is to start after.
    bool is_unordered;

    // Of the page.
    bool is_truncated;
    bool is_encoded; // Some services ignore the request for it.
    char token[TEXT_BYTES];

    // Of the object.
    char key[TEXT_BYTES];
    char etag[HR_S3_ETAG_BYTES];
    char size[24];
} lister;

static hr_status take_page_field(void *context, uint32_t depth, const char *name, const char *text,
                                 hr_error *err) {
    (void)err;
    lister *self = context;
    if (depth == 1 && strcmp(name, "IsTruncated") == 0) {
        self->is_truncated = strcmp(text, "false") != 0;
    } else if (depth == 1 && strcmp(name, "EncodingType") == 0) {
        self->is_encoded = strcmp(text, "url") == 0;
    } else if (depth == 1 && strcmp(name, "NextContinuationToken") == 0) {
        (void)hr_xml_keep(text, self->token, sizeof self->token);
    }
    return HR_OK;
}

// In place. Fails on a NUL, which no path can hold.
static bool decode_key(char *key) {
    for (const char *from = key; *from != '\0'; from++, key++) {
        if (*from == '%' && hr_hex_byte(from + 1) >= 0) {
            *key = (char)hr_hex_byte(from + 1);
            from += 2;
        } else {
            *key = (char)(*from == '+' ? ' ' : *from);
        }
        if (*key == '\0') {
            return false;
        }
    }
    *key = '\0';
    return true;
}

static hr_status refuse(const lister *self, const char *fault, hr_error *err) {
    return hr_request_blame(&self->request, hr_fail(err, HR_IO, "the listing %s", fault), err);
}

static hr_status end_object(lister *self, hr_error *err) {
    const char *prefix = self->request.path.key;
    if ((self->is_encoded && !decode_key(self->key)) || *self->key == '\0' ||
        strncmp(self->key, prefix, strlen(prefix)) != 0) {
        return refuse(self, "has a key that is malformed, or was not asked for", err);
    }
    char *end = NULL;
    const hr_s3_object object = {self->key, self->etag, strtoull(self->size, &end, 10)};
    if (end == self->size || *end != '\0' || object.size_bytes > INT64_MAX ||
        (*self->etag == '\0' && object.size_bytes > 0)) {
        return refuse(self, "has an object with no size or no ETag", err);
    }
    self->is_unordered |= strcmp(self->key, self->last_key) <= 0;
    memcpy(self->last_key, self->key, strlen(self->key) + 1);
    return self->visit(self->context, &object, err);
}

static hr_status take_object_field(void *context, uint32_t depth, const char *name,
                                   const char *text, hr_error *err) {
    lister *self = context;
    if (depth == 2 && strcmp(name, "Key") == 0) {
        (void)hr_xml_keep(text, self->key, sizeof self->key);
    } else if (depth == 2 && strcmp(name, "ETag") == 0) {
        (void)hr_etag_keep(text, self->etag);
    } else if (depth == 2 && strcmp(name, "Size") == 0) {
        (void)hr_xml_keep(text, self->size, sizeof self->size);
    } else if (depth == 1) {
        HR_TRY(strcmp(name, "Contents") == 0 ? end_object(self, err) : HR_OK);
        *self->key = *self->etag = *self->size = '\0';
    }
    return HR_OK;
}

static hr_status take_page(lister *self, const hr_reply *reply, hr_error *err) {
    HR_TRY(hr_reply_check(&self->request, reply, err));
    char last_token[sizeof self->token];
    memcpy(last_token, self->token, sizeof last_token);
    *self->token = '\0';
    self->is_truncated = self->is_encoded = false;
    const hr_bytes page = hr_reply_body(reply);
    const hr_status status = hr_xml_visit(page, ROOT, take_page_field, self, err);
    HR_TRY(hr_request_blame(&self->request, status, err));
    if (self->is_truncated && (*self->token == '\0' || strcmp(self->token, last_token) == 0)) {
        return refuse(self, "is cut short, and the service gives no way to go on", err);
    }
    return hr_xml_visit(page, ROOT, take_object_field, self, err);
}

// Whether a page ended in a folder that is passed over. If so, `last_key` becomes a key that comes
// just after all of that folder's. A service that does not list in order cannot start there.
static bool leaves_folder(lister *self) {
    if (self->passed == NULL || self->is_unordered) {
        return false;
    }
    const char *prefix = self->request.path.key;
    const char *slash = strrchr(prefix, '/');
    char *name = self->last_key + (slash != NULL ? slash + 1 - prefix : 0);
    for (char *end; (end = strchr(name, '/')) != NULL; name = end + 1) {
        const size_t size = (size_t)(end - name);
        if (size == strlen(self->passed) && strncmp(name, self->passed, size) == 0) {
            end[0] = '/' + 1;
            end[1] = '\0';
            return true;
        }
    }
    return false;
}

static hr_status list_page(hr_s3 *s3, const hr_activity *activity, lister *self, hr_buffer *query,
                           hr_error *err) {
    query->size = 0;
    const bool skips = self->is_truncated && leaves_folder(self);
    if (*self->token != '\0' && !skips) {
        hr_buffer_append_text(query, "continuation-token=");
        hr_s3_append_value(self->token, query);
        hr_buffer_append_byte(query, '&');
    }
    hr_buffer_append_text(query, "encoding-type=url&list-type=2&prefix=");
    hr_s3_append_value(self->request.path.key, query);
    if (skips) {
        hr_buffer_append_text(query, "&start-after=");
        hr_s3_append_value(self->last_key, query);
        *self->token = '\0';
    }
    hr_buffer_append_byte(query, '\0');
    HR_TRY(hr_buffer_check(query, err));
    self->request.query = query->data;
    hr_reply reply;
    hr_status status = hr_request_send(s3, activity, &self->request, &reply, err);
    if (status == HR_OK) {
        status = take_page(self, &reply, err);
    }
    hr_buffer_release(&reply.body);
    return status;
}

hr_status hr_s3_list(hr_s3 *s3, const hr_activity *activity, hr_s3_path prefix, const char *passed,
                     hr_s3_visit_function *visit, void *context, hr_error *err) {
    lister self = {.request = {.path = prefix, .is_listing = true},
                   .visit = visit,
                   .context = context,
                   .passed = passed};
    hr_buffer query = hr_buffer_make(s3->memory);
    hr_status status = HR_OK;
    do {
        status = list_page(s3, activity, &self, &query, err);
    } while (status == HR_OK && self.is_truncated);
    hr_buffer_release(&query);
    return status;
}
