# shellcheck shell=bash
# Signed apt repositories of the tests' own. Source it after tests/lib.sh.

# sign_repository FOLDER SUITE [FIELD=VALUE...]: offers the .debs of each FOLDER/pool/SUITE/COMPONENT.
# The first call for a folder makes its key, whose public half is FOLDER/key.asc. Fields go into the Release file.
sign_repository() (
    need_apt apt-utils gpg gpg-agent
    cd "$1" || exit
    suite=$2 architecture=$(dpkg --print-architecture) components=() fields=()
    shift 2
    GNUPGHOME=$(mktemp -d)
    export GNUPGHOME
    trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
    if [ -e .secret ]; then
        gpg --quiet --batch --import .secret
    else
        gpg --quiet --batch --passphrase '' --quick-generate-key 'Test Repository <repository@example.org>' ed25519 sign never
        gpg --armor --export-secret-keys >.secret
        gpg --armor --export >key.asc
    fi
    rm -rf "dists/$suite"
    for pool in "pool/$suite"/*; do
        components+=("${pool##*/}")
        mkdir -p "dists/$suite/${pool##*/}/binary-$architecture"
        apt-ftparchive packages "$pool" >"dists/$suite/${pool##*/}/binary-$architecture/Packages"
    done
    for field in "Suite=$suite" "Codename=$suite" "Architectures=$architecture" "Components=${components[*]}" "$@"; do
        fields+=("-oAPT::FTPArchive::Release::$field")
    done
    apt-ftparchive "${fields[@]}" release "dists/$suite" | gpg --quiet --batch --clearsign >InRelease
    mv InRelease "dists/$suite"
)

# serve FOLDER: serves it on loopback until the script ends, and sets URL.
serve() {
    local port
    need_apt python3
    read -r port < <(setpriv --pdeathsig TERM python3 -uc '
import functools, http.server as http, sys
server = http.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(http.SimpleHTTPRequestHandler, directory=sys.argv[1]))
print(server.server_port)
server.serve_forever()' "$1" 2>/dev/null)
    # shellcheck disable=SC2034 # for the caller
    URL=http://127.0.0.1:$port
}
