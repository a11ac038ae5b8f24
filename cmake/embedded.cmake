# The files that are embedded in the program.

# The console's own, and its libraries.
file(GLOB console_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/server/console/*.*)
foreach(library codemirror/lib/codemirror.js codemirror/lib/codemirror.css
                codemirror/mode/sql/sql.js codemirror/addon/hint/show-hint.js
                codemirror/addon/hint/show-hint.css codemirror/addon/hint/sql-hint.js
                chart.js/chart.min.js)
    list(APPEND console_files ${HEADRACE_JAVASCRIPT}/${library})
endforeach()

set(type.html text/html)
set(type.css text/css)
set(type.js text/javascript)
set(type.svg image/svg+xml)
set(rows)
foreach(file ${console_files})
    get_filename_component(name ${file} NAME)
    get_filename_component(ending ${file} LAST_EXT)
    string(MAKE_C_IDENTIFIER console_${name} symbol)
    string(REPLACE /console/index.html / path /console/${name})
    string(APPEND rows
           "CONSOLE_FILE(${symbol}, \"${path}\", \"${type${ending}}; charset=utf-8\", \"${file}\")\n")
endforeach()
file(CONFIGURE OUTPUT console_files.inc CONTENT "${rows}")
set_source_files_properties(src/server/console.c PROPERTIES OBJECT_DEPENDS "${console_files}"
                            INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})

# The SQL of PostgreSQL's system schemas.
set(catalog_folder ${PROJECT_SOURCE_DIR}/src/postgres/catalog)
file(GLOB catalog_files ${catalog_folder}/*.sql)
set_source_files_properties(src/postgres/catalog_source.c PROPERTIES OBJECT_DEPENDS "${catalog_files}"
                            COMPILE_DEFINITIONS HR_CATALOG_FOLDER="${catalog_folder}")
