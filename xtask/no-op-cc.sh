#!/bin/sh
# The C compiler and the archiver of `cargo xtask platforms`. A type check links nothing, so build scripts only need
# their archives to exist, and no cross-compiler or SDK of the target is required.
for argument; do
    case "$argument" in
        *.a) : >> "${argument#-out:}" ;;
    esac
done
