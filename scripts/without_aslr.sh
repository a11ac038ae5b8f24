#!/usr/bin/env bash
# Runs a command without address randomisation, where the system allows that. The sanitizers of
# GCC 12 and Clang 14 crash at start-up on kernels that randomise more than 28 bits.
if setarch -R true 2>/dev/null; then
    exec setarch -R "$@"
fi
exec "$@"
