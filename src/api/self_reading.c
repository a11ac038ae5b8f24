#include "api/self_reading.h"

#include "provider/files.h"
#include "table/membership.h"

bool hr_plan_reads_table(const hr_plan *plan, const char *table) {
    const hr_table *files = plan->kind == HR_PLAN_SCAN ? hr_provider_files(plan->scan.table) : NULL;
    bool is_found = false;
    for (uint32_t i = 0; files != NULL && !is_found && i < hr_table_file_count(files); i++) {
        is_found = hr_folder_would_list(table, hr_table_file(files, i)->path);
    }
    const bool has_inputs = plan->kind != HR_PLAN_CTE || plan->cte.is_first_use;
    for (uint32_t i = 0; has_inputs && !is_found && hr_plan_input_at(plan, i) != NULL; i++) {
        is_found = hr_plan_reads_table(hr_plan_input_at(plan, i), table);
    }
    return is_found;
}
