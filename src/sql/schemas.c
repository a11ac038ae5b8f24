#include "sql/schemas.h"

#include "sql/match.h"

bool hr_names_schema(const char *name, unsigned schemas) {
    static const struct {
        const char *name;
        unsigned bit;
    } all[] = {{"main", HR_SCHEMA_MAIN},
               {"public", HR_SCHEMA_PUBLIC},
               {"pg_catalog", HR_SCHEMA_CATALOG},
               {HR_INFORMATION_SCHEMA, HR_SCHEMA_INFORMATION}};
    for (size_t i = 0; i < HR_COUNT_OF(all); i++) {
        if ((schemas & all[i].bit) != 0 && hr_names_match(all[i].name, name)) {
            return true;
        }
    }
    return false;
}
