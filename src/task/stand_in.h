// stand_in.h: lets a step wait for a disk without holding up the tasks that are queued behind it.
#pragma once

// Call it just before a system call that will probably sleep. If tasks wait and no worker is idle,
// a further thread runs them until this step ends (workers.h). Outside a worker it does nothing.
void hr_worker_expect_wait(void);
