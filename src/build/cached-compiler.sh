#!/bin/sh
# cached-compiler COMPILER ARGUMENT...
# Compiles through ccache, with a key that leaves no doubt. By the files that it read last time alone,
# ccache misses a new header that hides an old one. By the preprocessed text alone, it misses a change
# of spacing, which debug information records. So here both must match.

preprocess() {
    skips=false
    for argument; do
        shift
        if $skips; then
            skips=false
            continue
        fi
        case $argument in
        -o | -MF | -MT | -MQ) skips=true ;;
        -MD | -c) ;;
        *) set -- "$@" "$argument" ;;
        esac
    done
    "$@" -E
}

# ccache learns which files were read from the dependency file.
case " $* " in *" -MD "*) ;; *) exec "$@" ;; esac
text=$(mktemp) || exec "$@"
key=''
# The assembler's own inputs are in no dependency file.
if preprocess "$@" >"$text" 2>/dev/null && ! grep -aqE '\.(incbin|include)[^a-z_(]' "$text"; then
    key=$(sha256sum <"$text")
fi
rm -f "$text"
[ -n "$key" ] || exec "$@"

# ccache takes -Xarch_device and its like for Apple's options, and drops them.
previous=''
for argument; do
    shift
    case "$previous $argument" in -Xarch_* | *" -Xarch_"*) set -- "$@" --ccache-skip ;; esac
    set -- "$@" "$argument"
    previous=$argument
done

unset CCACHE_BASEDIR CCACHE_NOHASHDIR CCACHE_NODEPEND CCACHE_NODIRECT CCACHE_NOCPP2 CCACHE_IGNOREOPTIONS CCACHE_IGNOREHEADERS
export CCACHE_CONFIGPATH=/dev/null CCACHE_DEPEND=1 CCACHE_NAMESPACE="$DEBFLAVOR_TOOLCHAIN ${key%% *}"
# Each build has a new copy of the source, and nothing else writes there.
export CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime
exec ccache "$@"
