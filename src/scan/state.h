// state.h: how a scan works, and the state that its files share.
//
// A scan keeps the disk busy while its lanes compute, within a share of the budget. It cuts the
// table into morsels (morsels.h), takes them up in the order that costs the fewest reads (order.h),
// loads their units (load/load.h), and hands each to a lane as filtered chunks (chunks.h).
//
//      not yet taken up          the read-ahead window             handed out
//   [ morsel | morsel | ... ] -> [ slot | slot | ... | slot ] -> lane 0, lane 1, ...
//                                 newest             oldest
//
// A window, with its lock, makes a shard. Most scans have one. A scan with many lanes, whose order
// is free, has several, so that no lock serves more than a few lanes. They take up morsels from one
// order, and divide the scan's memory. A lane moves on to the next shard when its own is over or
// short of memory.
//
// A morsel that has been taken up has a slot, which holds its pins. A scan has no thread of its
// own. Each lane that polls picks a job under the lock (read_ahead.c), does it without the lock
// (jobs.c), and records the outcome under the lock. A slot goes through these stages:
//
//   NEW -> WAITING <-> WOKEN -> ARRIVED -> READY -> handed out
//                                  |-> MATCHED -> WAITING ...  late materialisation
//                                  |-> DECODING -> READY       sequential units
//
// A slot that has no job under way waits in the queue for its next one, by age. So picking a job
// looks only at the head of each queue, however many lanes and slots there are. Only the search for
// a sequential column to decode, which is a long job, walks the window.
//
// Each morsel belongs to a NUMA node, the same for every query, and a lane prefers the slots of its
// own node among the first few of a queue. Since memory comes from the node of the lane that asks,
// a cached morsel mostly lies where it is used.
//
// A slot whose row group lacks its headers first goes as far as ARRIVED for those alone. One that
// its zone maps (skip.c) or an earlier scan (ruled_out.h) rule out goes straight to READY, and is
// handed out with no rows.
//
// Late materialisation: while most morsels have no row that passes the filter, a slot loads only
// the filter's columns, and the others once a row is found to match.
//
// Sequential units: the morsels of such a row group make an hr_sequence. Each column is decoded in
// the order of its slots, but different columns, and different groups, by different lanes at once.
//
// When memory runs short, the younger slots give everything back and become NEW again. Only the
// oldest, with nothing else held, can fail for lack of it.
//
// Whoever ends a wait, such as an I/O thread, takes no lock of the shard's: it posts news, and
// wakes an idle lane (wakes.c). The next lane to hold the lock reads the news. No lane is woken
// under the lock either, since that may take a system call.
//
// Under a shard's lock come the order's, the cache's and hr_scan_sync's. Nothing that touches
// a gate (io/gate.h) runs under it, and that is why even giving memory back is a job.
#pragma once

#include <sys/queue.h>

#include "base/topology.h"
#include "expr/bounds.h"
#include "remote/reader.h"
#include "scan/chunks.h"
#include "scan/order.h"
#include "scan/sync.h"
#include "task/idle_set.h"

#define HR_ALL_LANES HR_WORKER_COUNT_MAX

typedef struct hr_scan_shard hr_scan_shard;

typedef enum {
    HR_SLOT_NEW,      // Holds nothing.
    HR_SLOT_WAITING,  // For reads, or for another lane that is decoding one of its units.
    HR_SLOT_WOKEN,    // Its wait is over, and there may be more to read.
    HR_SLOT_ARRIVED,  // Its bytes are to be decoded by the lane that will use them.
    HR_SLOT_MATCHED,  // Some row passes the filter, so the other columns are wanted.
    HR_SLOT_DECODING, // Its sequential columns are decoded one by one, by any lanes.
    HR_SLOT_READY,
} hr_slot_stage;

typedef struct {
    hr_decoder_lease lease;
    hr_scan_shard *shard;
    bool is_busy;
    bool is_waiting;       // Unless it was woken.
    atomic_bool was_woken; // Since its last job began.
    uint64_t seen_at;      // The last search in which an older slot still needed it.
} hr_sequence_column;

typedef struct hr_sequence hr_sequence;

// The morsels of one row group that must be decoded in order.
struct hr_sequence {
    uint64_t next_index; // The first that has no slot yet.
    uint64_t end_index;
    uint32_t slot_count; // Those in the window.
    uint64_t blocked_at; // The last search in which an older slot could not be decoded yet.
    bool must_shed;
    bool is_shedding;
    hr_sequence *next;
    hr_sequence_column columns[]; // By ordinal: see columns.h.
};

typedef struct hr_probed_column hr_probed_column;
typedef struct hr_ruled_out hr_ruled_out;
typedef struct hr_scan_summary hr_scan_summary;
typedef struct hr_slot hr_slot;

typedef TAILQ_HEAD(hr_slot_list, hr_slot) hr_slot_list; // Oldest first.

typedef enum {
    HR_QUEUE_ADVANCE, // NEW and WOKEN.
    HR_QUEUE_MATCHED,
    HR_QUEUE_ARRIVED,
    HR_QUEUE_READY,
    HR_QUEUE_COUNT,
} hr_slot_queue;

struct hr_slot {
    atomic_bool is_in_news; // Whoever sets it may write the next member.
    hr_slot *next_woken;

    // Guarded by the shard's lock.
    hr_scan_shard *shard;
    TAILQ_ENTRY(hr_slot) in_window; // Or among the spares.
    TAILQ_ENTRY(hr_slot) in_queue;
    hr_slot_list *queue; // Or NULL.
    uint64_t serial;     // How many slots were taken up before it.
    uint32_t node;       // The NUMA node whose lanes should load and use it.
    uint64_t index;      // Of its morsel.
    hr_sequence *sequence;
    uint64_t charged_bytes;
    hr_slot_stage stage;
    uint32_t job_count;
    uint32_t decoded_count; // So many of the first columns are known to be ready.
    bool was_woken;         // During its job.

    // Changed only by its one job, or by the lane that it is handed to.
    bool is_late;         // It holds only the filter's columns.
    bool is_empty;        // No row passes.
    bool is_summarised;   // It is empty, but other rows stand for it (summary.h).
    bool awaits_headers;  // It holds only those.
    hr_row_range rows;    // The morsel's, corrected once it has the headers.
    uint32_t passed_over; // So many of its first rows are known not to match.
    hr_load load;
    uint32_t items[]; // By ordinal: the first item of each column in `load`, or HR_NO_ITEM.
};

typedef enum {
    HR_JOB_NONE,
    HR_JOB_ADVANCE,        // Pin what is missing and start reads.
    HR_JOB_FINISH,         // Decode, and try the filter if the other columns are left for later.
    HR_JOB_DECODE,         // The next unit of one sequential column.
    HR_JOB_SHED,           // Give everything back.
    HR_JOB_SHED_SEQUENCE,  // Let go of the decoders of a sequence, which may have to start again.
    HR_JOB_CLOSE_SEQUENCE, // The same for one that is over.
    HR_JOB_HAND_OUT,
} hr_job_kind;

typedef struct {
    hr_job_kind kind;
    hr_slot *slot;
    hr_slot_stage stage; // The slot's: before the job, then after.
    hr_sequence *sequence;
    uint32_t column;        // DECODE: its ordinal.
    bool is_waiting;        // DECODE, after.
    uint64_t release_count; // The shard's, before.
    bool had_reads;         // Whether the engine had any under way, before.
} hr_job;

typedef struct {
    hr_task *_Atomic task; // To wake, if the lane is among the idle ones.
    hr_scan_shard *shard;  // Where it looks for work.
    hr_slot *slot;
    hr_chunker *chunker; // These two are made when they are first needed.
    hr_bounds *bounds;
    bool has_matched;
    char own_cache_line[HR_CACHE_LINE_BYTES];
} hr_scan_lane;

struct hr_scan_shard {
    hr_scan *scan;
    hr_idle_set idle_lanes;
    _Atomic uint32_t waker_count; // Threads that may be about to wake a lane.
    atomic_bool has_news;
    hr_slot *_Atomic woken_slots;

    pthread_mutex_t lock; // Guards what follows.
    hr_arena arena;       // For its slots.
    hr_slot_list window;
    hr_slot_list queues[HR_QUEUE_COUNT];
    hr_slot_list spare_slots;
    hr_sequence *sequences;
    uint32_t slot_count; // In the window.
    uint32_t depth;      // How many of them may hold memory.
    uint32_t depth_max;
    uint32_t calm_count; // Morsels handed out since `depth` last changed.
    uint32_t sequence_count_max;
    uint32_t lane_slot_count; // Slots that lanes hold.
    uint32_t job_count;
    uint32_t owed_wake_count;      // Lanes to wake when the lock is dropped.
    uint64_t held_bytes;           // Charged for the window and the lanes.
    uint64_t posted_bytes;         // That, rounded up, as the other scans know it.
    _Atomic uint64_t handed_count; // Other shards may read it.
    uint64_t search_count;
    uint32_t match_history; // A bit for each of the latest morsels: whether any row passed.
    uint32_t history_count;

    uint64_t release_count;
    bool is_starved; // The oldest slot waits for a release.
    uint64_t starved_since_ns;
    uint64_t starved_at_count; // Of the morsels that all shards had handed out by then.
    bool has_failed;
    hr_error failure;
    char own_cache_line[HR_CACHE_LINE_BYTES];
};

struct hr_scan {
    const hr_store *store;
    hr_scan_request request;
    hr_arena arena;
    hr_load_context loading;
    hr_morsel_list list;
    hr_remote_reader *remote;  // Or NULL.
    hr_scan_summary *summary;  // Or NULL.
    hr_probed_column **probed; // A list for each file (disk_columns.h); or NULL.
    hr_ruled_out *ruled_out;   // Or NULL.
    bool *in_filter;
    bool may_use_disk; // Some of its files may have disk columns.
    bool can_be_late;
    hr_scan_lane *lanes;
    hr_shrinker shrinker;
    uint32_t node_count;
    hr_scan_shard *shards;
    uint32_t shard_count;
    atomic_bool is_counted; // Among the engine's running scans.

    // Lanes read the members above for every chunk, so those that change are kept away from them.
    char apart[HR_CACHE_LINE_BYTES];
    hr_order order;
};

// ---- wakes.c ----

// These two need no lock.
void hr_wake_slot(hr_watcher *watcher);
void hr_wake_column(hr_watcher *watcher);
// Drops the lock, and wakes the lanes that are owed it.
void hr_shard_unlock(hr_scan_shard *shard);
// With the lock held, before any decision that a wait's end bears on.
void hr_shard_read_news(hr_scan_shard *shard);
// With the lock held since the news was read. False if more has come, and the lane must look again.
bool hr_lane_sleep(hr_scan_shard *shard, uint32_t lane, hr_task *task);
// Without the lock. The lane's task is not woken after this returns.
void hr_lane_stop_wakes(hr_scan *scan, uint32_t lane);

// ---- read_ahead.c: with the lock held ----

void hr_read_ahead_note_woken(hr_scan_shard *shard, hr_slot *slot);
// Takes up as many morsels as there is room for.
void hr_read_ahead_fill(hr_scan_shard *shard);
// Picks and starts a job, or gives HR_JOB_NONE. `fresh` is a slot that this lane just worked on.
hr_job hr_read_ahead_start_job(hr_scan_shard *shard, hr_slot *fresh);
// Cuts the read-ahead to one slot, from where it recovers as after a shortage. Then starts a job
// that gives back another's memory, or gives HR_JOB_NONE. That job needs no lane.
hr_job hr_read_ahead_start_shedding(hr_scan_shard *shard);
// Returns true if the lane should let other tasks run before it tries again.
bool hr_read_ahead_end_job(hr_scan_shard *shard, const hr_job *job, hr_status status,
                           const hr_error *err);
// Takes back a slot that was handed out, and whose load is cleared.
void hr_read_ahead_retire(hr_scan_shard *shard, hr_slot *slot, bool has_matched);
// Whether the shard has handed out its last morsel.
bool hr_read_ahead_is_over(const hr_scan_shard *shard);
// Wakes a lane if there is anything for it to do, or all of them if the shard is over.
void hr_read_ahead_share_work(hr_scan_shard *shard);

// ---- jobs.c, skip.c and probe.c: without it ----

// Finds the row groups that may match, as hr_morsels_cut takes them. It blocks, and comes before
// any lane polls.
HR_MUST_USE hr_status hr_scan_probe(hr_scan *scan, bool ***may_match, hr_error *err);
HR_MUST_USE hr_status hr_job_run(hr_scan *scan, hr_scan_lane *lane, hr_job *job, hr_error *err);
// Whether the probe or the morsel's zone maps rule out every row.
bool hr_lane_can_skip(const hr_scan *scan, hr_scan_lane *lane, const hr_morsel *morsel);
// Exact ones, from either kind of zone map, for a column of the morsel's file. False if it has
// none.
bool hr_morsel_extremes(const hr_scan *scan, const hr_morsel *morsel, uint32_t column,
                        hr_extremes *out);
size_t hr_lane_bounds_bytes(const hr_scan *scan);
// Starts the lane's chunker on a slot.
HR_MUST_USE hr_status hr_lane_start(hr_scan *scan, hr_scan_lane *lane, const hr_slot *slot,
                                    hr_error *err);
void hr_lane_release(hr_scan *scan, hr_scan_lane *lane);
void hr_sequence_free(hr_scan *scan, hr_sequence *sequence);

static inline size_t hr_sequence_size_bytes(const hr_scan *scan) {
    return sizeof(hr_sequence) + scan->list.column_count_max * sizeof(hr_sequence_column);
}
