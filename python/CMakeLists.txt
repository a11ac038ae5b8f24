option(HEADRACE_PORTABLE_WHEEL "Lay out a wheel for auditwheel to add its libraries to" OFF)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(FATAL_ERROR "The build lacks the headers of Python 3.11 or later. On Debian or "
                        "Ubuntu, run:\n  apt-get install python3-dev\n")
endif()

file(GLOB NATIVE_SOURCES CONFIGURE_DEPENDS native/*.c)
add_library(native MODULE ${NATIVE_SOURCES})
target_compile_definitions(native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(native PRIVATE cluster Python::Module)
set(NATIVE_EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_options(native PRIVATE LINKER:--version-script=${NATIVE_EXPORTS})

# With links to the sources beside the extension, BUILD/python is a place to import from.
set(PACKAGE_DIR ${CMAKE_CURRENT_BINARY_DIR}/headrace)
set_target_properties(native PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${PACKAGE_DIR} LINK_DEPENDS ${NATIVE_EXPORTS})
file(GLOB PACKAGE_ENTRIES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/headrace
     headrace/*)
file(MAKE_DIRECTORY ${PACKAGE_DIR})
foreach(entry ${PACKAGE_ENTRIES})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/headrace/${entry} ${PACKAGE_DIR}/${entry} SYMBOLIC)
endforeach()

if(NOT SKBUILD)
    return()
endif()
add_custom_target(wheel_contents DEPENDS native headrace)
install(TARGETS native LIBRARY DESTINATION headrace COMPONENT wheel)
if(NOT HEADRACE_PORTABLE_WHEEL)
    install(TARGETS headrace RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
    return()
endif()

install(TARGETS headrace RUNTIME DESTINATION headrace COMPONENT wheel)
install(PROGRAMS command.py RENAME headrace DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
# The engine loads libcurl only for an s3:// table, and auditwheel copies only what is linked. So
# the wheel has an empty library that links it, and the engine loads that.
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(headrace_curl MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(headrace_curl PRIVATE -Wl,--no-as-needed curl)
add_dependencies(wheel_contents headrace_curl)
install(TARGETS headrace_curl LIBRARY DESTINATION headrace COMPONENT wheel)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    [[${PROJECT_SOURCE_DIR}/scripts/copy_licences.sh]] \"\${CMAKE_INSTALL_PREFIX}/headrace/licences\"
    [[$<TARGET_FILE:headrace>]] [[$<TARGET_FILE:headrace_curl>]]
    [[${HEADRACE_JAVASCRIPT}/codemirror/lib/codemirror.js]]
    [[${HEADRACE_JAVASCRIPT}/chart.js/chart.min.js]])"
        COMPONENT wheel)
