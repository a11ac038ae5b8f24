// options.inc: the engine's options, as HR_OPTION(kind, member of hr_options, initial value, the
// rest of its hr_option). To add one, add a row here, build the tests, and run
// scripts/generate_options.py.

// The choices are in the order of hr_io_method.
HR_OPTION(CHOICE, io_method, HR_IO_AUTO, .name = "io", .value_name = "auto|uring|pread|mmap",
          .help = "how files are read; a named method is used or fails, and uring and pread "
                  "bypass the page cache",
          .by_default = "auto")
HR_OPTION(SIZE, memory_bytes, 0, .name = "memory", .value_name = "SIZE", .min = 1,
          .help = "the one budget for cache, operators and output",
          .by_default = "half of RAM or of the cgroup's limit")
HR_OPTION(COUNT, thread_count, 0, .name = "threads", .value_name = "N", .min = 1,
          .max = HR_THREAD_COUNT_MAX,
          .help = "workers, beyond four at most one for each 4M of the budget",
          .by_default = "the CPUs that the process may use")
HR_OPTION(COUNT, io_thread_count, 0, .name = "io-threads", .value_name = "N", .min = 1,
          .max = HR_THREAD_COUNT_MAX, .help = "threads that only read",
          .by_default = "as many as the drives need")
HR_OPTION(SIZE, io_in_flight_bytes, 0, .name = "io-in-flight", .value_name = "SIZE", .min = 1,
          .help = "the most that is being read at once",
          .by_default = "16M for each drive, within an eighth of the budget")
// Unlike /tmp, /var/tmp is a disk on every common system, and spilling to RAM would save none.
HR_OPTION(FOLDER, temp_dir, "/var/tmp", .name = "temp-dir", .value_name = "DIR",
          .help = "where temporary files go", .by_default = "$TMPDIR, or /var/tmp")
HR_OPTION(FOLDER, spill_dirs, "", .name = "spill-dirs", .value_name = "DIR:DIR",
          .help = "folders on different drives, over which queries spread what they spill",
          .by_default = "the one for temporary files")
HR_OPTION(SIZE, temp_limit_bytes, UINT64_MAX, .name = "temp-limit", .value_name = "SIZE",
          .help = "the most that temporary files may hold")
HR_OPTION(FOLDER, disk_cache, "", .name = "disk-cache", .value_name = "DIR",
          .help = "where the files of s3:// tables are kept, and packed columns; local tables use "
                  "it only if it is given",
          .manual = "disk-cache.md", .by_default = "$XDG_CACHE_HOME/headrace, or ~/.cache/headrace")
HR_OPTION(SIZE, disk_limit_bytes, 0, .name = "disk-limit", .value_name = "SIZE", .min = 1,
          .help = "the most that the disk cache may hold", .manual = "disk-cache.md",
          .by_default = "10G in the default folder, else half of its file system")
HR_OPTION(CHOICE, reuse, HR_REUSE_ON, .name = "reuse", .value_name = "on|off|always",
          .help = "whether each file's aggregates are remembered for later queries: where that "
                  "pays, never, or wherever they can be",
          .manual = "operations.md#repeated-aggregates", .by_default = "on")
HR_OPTION(SECONDS, timeout_ns, 0, .name = "timeout", .value_name = "SECONDS",
          .help = "for each statement, or for a whole ingest")
HR_OPTION(SIZE, query_memory_bytes, SIZE_MAX, .name = "query-memory", .value_name = "SIZE",
          .min = 1, .help = "the most of the budget that one query may hold")
HR_OPTION(COUNT, running_max, 0, .name = "max-queries", .value_name = "N", .min = 1, .max = 100000,
          .help = "queries that may run at once",
          .by_default = "twice the threads, and at least 32")
HR_OPTION(COUNT, queued_max, 256, .name = "max-queued", .value_name = "N", .max = 100000,
          .help = "queries that may wait for their turn; more are refused", .by_default = "256")
HR_OPTION(FILE, init_path, NULL, .name = "init", .value_name = "FILE",
          .help = "CREATE VIEW, CREATE MACRO and SET statements to run at the start",
          .manual = "views.md")
HR_OPTION(SWITCH, allow_paths, true, .name = "allow-paths", .has_no_flag = true,
          .help = "whether SQL may name paths as well as registered tables")

// For tests. With 0 rows, each scan chooses.
HR_OPTION(COUNT, morsel_rows, 0, .name = "morsel-rows", .value_name = "N", .min = 1, .max = 1 << 24)
HR_OPTION(SWITCH, optimizer, true, .name = "optimizer")
HR_OPTION(CHOICE, packing, HR_PACKING_AUTO, .name = "pack", .value_name = "auto|off|always")
HR_OPTION(TEXT, simd, "auto", .name = "simd", .value_name = "SET")

#undef HR_OPTION
