#include "ipc/message.h"

#include <inttypes.h>
#include <strings.h>
#include <xxhash.h>

#include "ipc/limits.h"

hr_status hr_ipc_check_metadata_size(uint64_t size_bytes, hr_error *err) {
    if (size_bytes > HR_IPC_METADATA_BYTES_MAX) {
        return hr_fail(err, HR_CORRUPT,
                       "%" PRIu64 " bytes of metadata are over the limit of %zu MiB", size_bytes,
                       HR_IPC_METADATA_BYTES_MAX / HR_MIB);
    }
    return HR_OK;
}

hr_status hr_ipc_prefix_decode(hr_bytes bytes, hr_ipc_prefix *out, hr_error *err) {
    const size_t word = sizeof(uint32_t);
    const bool continued = bytes.size >= word && hr_load_u32(bytes.data) == HR_IPC_CONTINUATION;
    out->prefix_bytes = continued ? 2 * word : word;
    if (bytes.size < out->prefix_bytes) {
        return hr_fail(err, HR_CORRUPT, "the file is truncated: it ends inside a message's prefix");
    }
    out->metadata_bytes = hr_load_u32(bytes.data + out->prefix_bytes - word);
    return hr_ipc_check_metadata_size(out->metadata_bytes, err);
}

static bool spells(hr_bytes bytes, const char *word) {
    return bytes.size == strlen(word) && strncasecmp(bytes.data, word, bytes.size) == 0;
}

// Arrow 0.17 named the codec in the message's metadata. Overlooking it would read compressed
// bytes as values.
static hr_status decode_named_codec(const hr_flat_table *root, hr_codec *out, hr_error *err) {
    const hr_flat_vector pairs = hr_flat_get_tables(root, HR_MESSAGE_METADATA);
    for (uint32_t i = 0; i < pairs.count; i++) {
        const hr_flat_table pair = hr_flat_table_at(&pairs, i);
        if (!spells(hr_flat_get_string(&pair, HR_PAIR_KEY), "ARROW:experimental_compression")) {
            continue;
        }
        const hr_bytes name = hr_flat_get_string(&pair, HR_PAIR_VALUE);
        if (spells(name, "lz4") || spells(name, "lz4_frame")) {
            *out = HR_CODEC_LZ4;
        } else if (spells(name, "zstd")) {
            *out = HR_CODEC_ZSTD;
        } else if (!spells(name, "uncompressed")) {
            return hr_fail(err, HR_UNSUPPORTED, "the codec \"%.*s\" is neither LZ4 nor ZSTD",
                           (int)HR_MIN(name.size, 40), name.data);
        }
    }
    return HR_OK;
}

static hr_status decode_codec(const hr_flat_table *root, hr_ipc_message *message, hr_error *err) {
    const hr_flat_table table = hr_flat_get_table(&message->header, HR_RECORD_BATCH_COMPRESSION);
    if (!table.present) {
        // Tools copy metadata from batch to batch, so in V5 the old key may be a mere leftover.
        return message->version == HR_IPC_V4 ? decode_named_codec(root, &message->codec, err)
                                             : HR_OK;
    }
    const uint8_t codec = hr_flat_get_u8(&table, HR_COMPRESSION_CODEC);
    const uint8_t method = hr_flat_get_u8(&table, HR_COMPRESSION_METHOD);
    if (codec > HR_IPC_ZSTD || method != 0) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "codec %u with method %u is unknown; headrace reads LZ4 and ZSTD", codec,
                       method);
    }
    message->codec = codec == HR_IPC_ZSTD ? HR_CODEC_ZSTD : HR_CODEC_LZ4;
    return HR_OK;
}

static hr_status check_kind_and_version(const hr_ipc_message *message, hr_error *err) {
    if (message->kind == HR_IPC_HEADER_TENSOR || message->kind == HR_IPC_HEADER_SPARSE_TENSOR) {
        return hr_fail(err, HR_UNSUPPORTED, "this is an Arrow tensor, and headrace reads tables");
    }
    if (message->kind == HR_IPC_HEADER_NONE || message->kind > HR_IPC_HEADER_BATCH) {
        return hr_fail(err, HR_CORRUPT, "message type %d is unknown", (int)message->kind);
    }
    if (message->version != HR_IPC_V4 && message->version != HR_IPC_V5) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "the metadata is of version V%d; headrace reads V4 and V5, which Arrow has "
                       "written since release 0.8",
                       message->version + 1);
    }
    return HR_OK;
}

hr_status hr_ipc_message_decode(hr_bytes metadata, hr_ipc_message *out, hr_error *err) {
    *out = (hr_ipc_message){.flat = {.data = metadata.data, .size = metadata.size}};
    const hr_flat_table root = hr_flat_root(&out->flat);
    out->kind = hr_flat_get_u8(&root, HR_MESSAGE_HEADER_TAG);
    out->version = hr_flat_get_i16(&root, HR_MESSAGE_VERSION, 0);
    out->header = hr_flat_get_table(&root, HR_MESSAGE_HEADER);
    const int64_t body_bytes = hr_flat_get_i64(&root, HR_MESSAGE_BODY_SIZE);
    out->body_bytes = (uint64_t)body_bytes;
    if (out->kind == HR_IPC_HEADER_DICTIONARY) {
        out->dictionary_id = hr_flat_get_i64(&out->header, HR_DICTIONARY_BATCH_ID);
        out->is_delta = hr_flat_get_u8(&out->header, HR_DICTIONARY_BATCH_IS_DELTA) != 0;
        out->header = hr_flat_get_table(&out->header, HR_DICTIONARY_BATCH_DATA);
    }
    hr_status status = check_kind_and_version(out, err);
    if (status == HR_OK && out->kind != HR_IPC_HEADER_SCHEMA) {
        status = decode_codec(&root, out, err);
    }
    if (out->flat.broken || !out->header.present || body_bytes < 0) {
        return hr_fail(err, HR_CORRUPT, "the header is damaged");
    }
    return status;
}

hr_status hr_ipc_footer_decode(hr_bytes bytes, hr_ipc_footer *out, hr_error *err) {
    out->flat = (hr_flat){.data = bytes.data, .size = bytes.size};
    const hr_flat_table root = hr_flat_root(&out->flat);
    out->schema = hr_flat_get_table(&root, HR_FOOTER_SCHEMA);
    out->dictionaries = hr_flat_get_vector(&root, HR_FOOTER_DICTIONARIES, HR_IPC_BLOCK_BYTES);
    out->batches = hr_flat_get_vector(&root, HR_FOOTER_BATCHES, HR_IPC_BLOCK_BYTES);
    if (out->flat.broken || !out->schema.present) {
        return hr_fail(err, HR_CORRUPT, "the footer is damaged");
    }
    return HR_OK;
}

hr_bytes hr_ipc_footer_find(const hr_ipc_footer *footer, const char *key) {
    hr_flat flat = footer->flat;
    const hr_flat_table root = hr_flat_root(&flat);
    const hr_flat_vector pairs = hr_flat_get_tables(&root, HR_FOOTER_METADATA);
    for (uint32_t i = 0; i < pairs.count && !flat.broken; i++) {
        const hr_flat_table pair = hr_flat_table_at(&pairs, i);
        const hr_bytes name = hr_flat_get_string(&pair, HR_PAIR_KEY);
        if (hr_bytes_equal(name, hr_bytes_of(key))) {
            return hr_flat_get_string(&pair, HR_PAIR_VALUE);
        }
    }
    return (hr_bytes){"", 0};
}

uint64_t hr_ipc_digest_header(uint64_t digest, uint64_t offset, hr_bytes metadata) {
    return XXH3_64bits_withSeed(metadata.data, metadata.size, digest + offset);
}

hr_status hr_ipc_block_decode(const hr_flat_vector *blocks, uint32_t index, uint64_t footer_offset,
                              hr_ipc_block *out, hr_error *err) {
    const char *item = blocks->items + (size_t)index * HR_IPC_BLOCK_BYTES;
    // Negative numbers become huge, and so fail the same tests.
    *out = (hr_ipc_block){.offset = (uint64_t)hr_load_i64(item),
                          .metadata_bytes = hr_load_u32(item + 8),
                          .body_bytes = (uint64_t)hr_load_i64(item + 16)};
    if (out->offset < HR_IPC_HEAD_BYTES || out->offset > footer_offset ||
        out->metadata_bytes < HR_IPC_PREFIX_BYTES_MAX ||
        out->metadata_bytes > footer_offset - out->offset ||
        out->body_bytes > footer_offset - out->offset - out->metadata_bytes) {
        return hr_fail(err, HR_CORRUPT,
                       "the footer puts %d bytes of metadata and %" PRId64
                       " of data at byte %" PRId64 ", which does not fit the %" PRIu64
                       " bytes before it",
                       (int32_t)out->metadata_bytes, (int64_t)out->body_bytes, (int64_t)out->offset,
                       footer_offset);
    }
    return hr_ipc_check_metadata_size(out->metadata_bytes, err);
}

hr_status hr_ipc_block_open(const hr_ipc_block *block, hr_ipc_header_tag kind, const char *bytes,
                            hr_ipc_message *out, hr_bytes *metadata, hr_error *err) {
    hr_ipc_prefix prefix;
    HR_TRY(hr_ipc_prefix_decode((hr_bytes){bytes, block->metadata_bytes}, &prefix, err));
    if (prefix.prefix_bytes + prefix.metadata_bytes != block->metadata_bytes) {
        return hr_fail(err, HR_CORRUPT, "it has %u bytes of metadata, but the footer says %u",
                       prefix.prefix_bytes + prefix.metadata_bytes, block->metadata_bytes);
    }
    *metadata = (hr_bytes){bytes + prefix.prefix_bytes, prefix.metadata_bytes};
    HR_TRY(hr_ipc_message_decode(*metadata, out, err));
    if (out->kind != kind) {
        return hr_fail(err, HR_CORRUPT, "it is not the %s batch that the footer says it is",
                       kind == HR_IPC_HEADER_BATCH ? "record" : "dictionary");
    }
    // Writers differ over whether a body's padding counts. The footer's figure is known to fit.
    out->body_bytes = HR_MIN(out->body_bytes, block->body_bytes);
    return HR_OK;
}
