# Stops with one message that names every Debian package that the build lacks, and refuses
# libraries that are too old.
set(missing)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
    list(APPEND missing pkgconf)
else()
    file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/libraries.txt rows REGEX "^[^#]")
    foreach(row ${rows})
        separate_arguments(row)
        list(POP_FRONT row module least package)
        execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${module} ERROR_QUIET
                        OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
        if(found STREQUAL "")
            list(APPEND missing ${package})
        elseif(found VERSION_LESS least)
            message(SEND_ERROR "The build needs ${module} ${least} or later, and found ${found}.")
        endif()
    endforeach()
endif()
foreach(library codemirror chart.js)
    if(NOT EXISTS ${HEADRACE_JAVASCRIPT}/${library})
        list(APPEND missing libjs-${library})
    endif()
endforeach()

if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "The build lacks some libraries. On Debian or Ubuntu, run:\n"
                        "  apt-get install ${missing}\n")
endif()
