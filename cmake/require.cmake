# Stops with one message that names every Debian package that the build lacks.
set(missing)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
    list(APPEND missing pkgconf)
else()
    foreach(pair liburing:liburing-dev liblz4:liblz4-dev libzstd:libzstd-dev
                 libxxhash:libxxhash-dev libutf8proc:libutf8proc-dev libpcre2-8:libpcre2-dev
                 zlib:zlib1g-dev yajl:libyajl-dev expat:libexpat1-dev nettle:nettle-dev
                 uchardet:libuchardet-dev libbrotlidec:libbrotli-dev
                 libcurl:libcurl4-openssl-dev libmicrohttpd:libmicrohttpd-dev
                 gnutls:libgnutls28-dev yaml-0.1:libyaml-dev
                 libedit:libedit-dev numa:libnuma-dev)
        string(REPLACE ":" ";" pair ${pair})
        list(POP_FRONT pair module package)
        execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --exists ${module} RESULT_VARIABLE absent)
        if(absent)
            list(APPEND missing ${package})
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
