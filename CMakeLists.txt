cmake_minimum_required(VERSION 3.20)
project(headrace VERSION 0.2.0 LANGUAGES C)

option(HEADRACE_WERROR "Treat warnings as errors" OFF)
option(HEADRACE_TESTS "Build the C tests" OFF)
option(HEADRACE_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(HEADRACE_PYTHON "Build the Python package" OFF)
option(HEADRACE_PROBE "Instrument the program for the benchmark suite `cores`" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
set(HEADRACE_JAVASCRIPT /usr/share/javascript CACHE PATH "The folder of CodeMirror 5 and Chart.js")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O3 -g1")
set(CMAKE_C_FLAGS_DEBUG "-O1 -g")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
set_property(SOURCE src/api/engine.c
             PROPERTY COMPILE_DEFINITIONS HR_VERSION="${PROJECT_VERSION}")
# Fused multiply-add would make the kernels of one instruction set round unlike another's.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wvla -Wformat=2
                    -Wstrict-prototypes -Wmissing-prototypes)
if(HEADRACE_WERROR)
    add_compile_options(-Werror)
endif()
if(HEADRACE_SANITIZE)
    add_compile_options(-fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()
if(HEADRACE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/require.cmake)
find_package(Threads REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
                  liburing liblz4 libzstd libxxhash libutf8proc libpcre2-8 zlib yajl expat
                  nettle libbrotlidec numa)
pkg_check_modules(UCHARDET REQUIRED uchardet)
set_source_files_properties(src/ingest/text/code_page.c PROPERTIES
                            INCLUDE_DIRECTORIES "${UCHARDET_INCLUDE_DIRS}")
set(ENGINE_LIBRARIES PkgConfig::DEPENDENCIES ${UCHARDET_LINK_LIBRARIES}
                     Threads::Threads m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE ENGINE_SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER ENGINE_SOURCES EXCLUDE REGEX "/src/(cli|server|tools|cluster|postgres)/")
add_library(engine STATIC ${ENGINE_SOURCES})
target_include_directories(engine PUBLIC include src)
target_link_libraries(engine PUBLIC ${ENGINE_LIBRARIES})

add_library(shared SHARED $<TARGET_OBJECTS:engine>)
set(EXPORT_LIST ${PROJECT_SOURCE_DIR}/cmake/headrace.map)
set_target_properties(shared PROPERTIES OUTPUT_NAME headrace LINKER_LANGUAGE C
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${EXPORT_LIST})
target_link_libraries(shared PRIVATE ${ENGINE_LIBRARIES})
target_link_options(shared PRIVATE LINKER:--version-script=${EXPORT_LIST}
                    LINKER:--exclude-libs,ALL LINKER:-z,defs)

# These stay out of the shared library. Only the program or the Python extension links them.
foreach(room tools cluster postgres)
    file(GLOB ROOM_SOURCES CONFIGURE_DEPENDS src/${room}/*.c)
    add_library(${room} STATIC ${ROOM_SOURCES})
    target_link_libraries(${room} PUBLIC engine)
endforeach()

# Only the program links the line editor, and the libraries for HTTP, TLS and YAML.
pkg_check_modules(EDITOR REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libmicrohttpd gnutls yaml-0.1)
file(GLOB_RECURSE PROGRAM_SOURCES CONFIGURE_DEPENDS src/cli/*.c src/server/*.c)
include(cmake/embedded.cmake)
add_executable(headrace ${PROGRAM_SOURCES})
target_link_libraries(headrace PRIVATE tools postgres PkgConfig::EDITOR PkgConfig::SERVER)

if(HEADRACE_PYTHON)
    add_subdirectory(python)
endif()
if(HEADRACE_PROBE)
    include(bench/probe/probe.cmake)
endif()

include(GNUInstallDirs)
# The prefix is known only at install time, so the file finds it from its own place.
file(RELATIVE_PATH PKGCONFIG_TO_PREFIX /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/headrace.pc.in headrace.pc @ONLY)
install(TARGETS headrace)
set_target_properties(shared PROPERTIES EXPORT_NAME headrace)
install(TARGETS shared EXPORT headrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/headrace.h TYPE INCLUDE)
set(PACKAGE_FOLDER ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
install(EXPORT headrace NAMESPACE headrace:: FILE headraceConfig.cmake DESTINATION ${PACKAGE_FOLDER})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(headraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headraceConfigVersion.cmake DESTINATION ${PACKAGE_FOLDER})
install(FILES ${PROJECT_BINARY_DIR}/headrace.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(HEADRACE_TESTS)
    enable_testing()
    file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/*/test_*.c)
    foreach(source ${UNIT_TESTS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE tools cluster cmocka)
        target_include_directories(${name} PRIVATE tests/support)
        add_test(NAME ${name} COMMAND ${name})
        set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
    endforeach()
    if(HEADRACE_SANITIZE STREQUAL thread) # It has one thread, and would take minutes there.
        set_tests_properties(test_expr_faults PROPERTIES DISABLED ON)
    endif()
    # Programs that the Python tests drive, and find beside headrace.
    file(GLOB TEST_PROGRAMS CONFIGURE_DEPENDS tests/programs/*.c)
    foreach(source ${TEST_PROGRAMS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE engine)
    endforeach()
endif()

file(GLOB FUZZERS CONFIGURE_DEPENDS fuzz/fuzz_*.c)
file(GLOB EXAMPLES CONFIGURE_DEPENDS examples/*.c)
# Never built: it tells clang-tidy how these files are compiled.
add_library(linted_sources OBJECT EXCLUDE_FROM_ALL ${FUZZERS} ${EXAMPLES})
target_link_libraries(linted_sources PRIVATE engine)
if(HEADRACE_FUZZ)
    add_custom_target(fuzzers)
    foreach(source ${FUZZERS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE tools cluster postgres)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        add_dependencies(fuzzers ${name})
    endforeach()
endif()
