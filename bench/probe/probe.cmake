# The instrumented build, for the benchmark suite `cores`. See probe.h.
if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
    message(FATAL_ERROR "HEADRACE_PROBE needs GCC, for -fno-inline-atomics")
endif()

# Atomic operations become calls, which the linker can divert. The folders that are left out have
# none, or take no part in running a query.
set(PROBED_SOURCES ${ENGINE_SOURCES})
list(FILTER PROBED_SOURCES EXCLUDE REGEX "/src/(sql|expr|kernel|aggregate|text|json|ingest|remote)/")
set_property(SOURCE ${PROBED_SOURCES} APPEND PROPERTY COMPILE_OPTIONS -fno-inline-atomics)

set(WRAPPED hr_query_open hr_query_close hr_scan_poll hr_task_start hr_task_wake
            hr_workers_for_each hr_sort_merge_cut hr_schedule_take hr_schedule_finish
            pthread_mutex_lock pthread_mutex_unlock pthread_mutex_destroy pthread_cond_wait
            pthread_cond_clockwait pthread_rwlock_rdlock sem_clockwait)
foreach(operation fetch_add fetch_sub fetch_or fetch_and exchange compare_exchange store)
    foreach(size 1 4 8)
        list(APPEND WRAPPED __atomic_${operation}_${size})
    endforeach()
endforeach()
list(TRANSFORM WRAPPED PREPEND LINKER:--wrap=)
target_sources(headrace PRIVATE bench/probe/probe.c bench/probe/locks.c bench/probe/phases.c
                                bench/probe/writes.c)
target_link_options(headrace PRIVATE ${WRAPPED} -no-pie) # So that addr2line can name the sites.
target_link_libraries(engine PUBLIC atomic)

add_executable(instant_reads bench/probe/instant_reads.c)
target_link_libraries(instant_reads PRIVATE engine)
