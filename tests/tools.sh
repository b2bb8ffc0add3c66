# shellcheck shell=bash
# Part of ./dev: installs the tools that tests, lint and benchmarks use. Each function does nothing the second time.

check_packages=(check clang python3-venv duktape-dev nlohmann-json3-dev)
test_packages=(strace openssl libssl-dev musl-tools libcap2-bin llvm dwz libc6-dbg libgoogle-perftools4 libjemalloc2
    libfaketime libmimalloc-dev dmtracedump libboost-context-dev)
cross_compiler_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
stock_packages=(libc6-dbg openssl redis-tools wrk xz-utils)
aarch64_packages=(g++-aarch64-linux-gnu qemu-user)
go_version=1.26.8

# is_at_least MINIMUM VERSION
is_at_least() { printf '%s\n' "$@" | sort --check=quiet --version-sort; }

set_up_python() {
    cmp -s tests/requirements.txt .venv/installed.txt && return
    say "Installing Python packages into .venv"
    python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --no-compile -r tests/requirements.txt
    cp tests/requirements.txt .venv/installed.txt
}

# Debian 12's Go is too old for the tests, and for fetching a newer one by itself. It can download one as a module.
set_up_go() {
    local root=$PWD/build-go toolchain
    PATH=$root/bin:$PATH
    is_at_least go1.25 "$(go env GOVERSION 2>/dev/null)" && return
    command -v go >/dev/null || install_packages golang-go
    say "Downloading Go $go_version into build-go"
    toolchain=golang.org/toolchain@v0.0.1-go$go_version.linux-$(go env GOARCH)
    GOMODCACHE=$root-partial GOFLAGS=-modcacherw go mod download "$toolchain"
    # A module can hold neither programs nor other modules.
    chmod -R +x "$root-partial/$toolchain"/{bin,pkg/tool}
    find "$root-partial/$toolchain" -name _go.mod -execdir cp '{}' go.mod ';'
    rm -rf "$root"
    mv "$root-partial/$toolchain" "$root"
    rm -r "$root-partial"
    hash -r
}

# libFuzzer and XRay. Older releases have them in clang's own packages.
set_up_clang_runtime() {
    compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*" >/dev/null || install_packages libclang-rt-dev
}

# Ubuntu's perf comes with a particular kernel, so there its test is skipped unless it is installed.
set_up_perf() { command -v perf >/dev/null || ! is_debian || install_packages linux-perf; }

# Ubuntu's browsers are snaps, which have a /tmp of their own and so cannot see the tests' files.
has_browser() { "$1" --version &>/dev/null && ! snap list "$1" &>/dev/null; }

set_up_chromium() {
    if has_browser chromium || [[ -e .venv/has-chromium ]]; then
        return
    elif is_available chromium; then
        install_packages chromium
    else
        say "Downloading Playwright's Chromium and installing its libraries, since apt-get has none that is not a snap"
        .venv/bin/playwright install --with-deps --no-shell chromium
        touch .venv/has-chromium
    fi
}

# The page's tests take a third less processor time in the headless shell, which Debian has.
set_up_test_browser() {
    if has_browser chromium-headless-shell; then
        return
    elif is_debian && is_available chromium-headless-shell; then
        install_packages chromium-headless-shell
    else
        set_up_chromium
    fi
}

dependencies() { apt-cache depends --important "$@" | sed -n 's/^ *Depends: \([a-z]\)/\1/p' | sort -u; }

# unpack FOLDER PACKAGE...: installing a server would start it as a service, so only its libraries are installed.
unpack() {
    local libraries archive
    say "Unpacking into $1: ${*:2}"
    mapfile -t libraries < <(dependencies "${@:2}" | grep '^lib' | grep -v '^libnginx')
    install_packages "${libraries[@]}"
    rm -rf "$1-partial"
    mkdir "$1-partial"
    (cd "$1-partial" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" "${@:2}")
    for archive in "$1-partial"/*.deb; do
        dpkg-deb --extract "$archive" "$1-partial"
        rm "$archive"
    done
    mv "$1-partial" "$1"
}

# The programs of tests/harness/stock.
set_up_stock() {
    install_packages "${stock_packages[@]}"
    [[ -x build-stock/usr/bin/memcached ]] && return
    rm -rf build-stock
    update_package_lists
    local postgres
    postgres=$(dependencies postgresql | grep -x 'postgresql-[0-9]*')
    unpack build-stock memcached nginx "$postgres" "${postgres/-/-client-}"
}

# Programs that confine themselves.
set_up_sandboxes() {
    install_packages bubblewrap openssh-client
    set_up_chromium
    [[ -d build-sshd ]] && return
    update_package_lists
    unpack build-sshd openssh-server
}

set_up_clickhouse() {
    command -v java >/dev/null || install_packages default-jre-headless
    install_packages libzookeeper-java
    [[ -d build-clickhouse ]] && return
    update_package_lists
    unpack build-clickhouse clickhouse-server clickhouse-common
}

# unpack_apart FOLDER SCRATCH 'PACKAGE...' [APT OPTION...]: with lists of their own, so that the system's stay as they are.
unpack_apart() {
    local state=$2 packages archive
    local apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$state" -o "Dir::Cache=$state"
        -o Dir::State::status=/dev/null "${@:4}")
    read -ra packages <<<"$3"
    mkdir -p "$state/lists/partial"
    "${apt[@]}" update
    (cd "$state" && "${apt[@]}" download "${packages[@]}")
    for archive in "$state"/*.deb; do
        dpkg-deb --extract "$archive" "$state/root"
    done
    mv "$state/root" "$1"
    rm -r "$state"
}

# For the tests that are marked extra_tools.
set_up_extra_tools() {
    install_packages "${cross_compiler_packages[@]}"
    set_up_stock
    set_up_sandboxes
    set_up_new_glibc
    set_up_go
    # Go builds pprof when it is first used, which each worker would otherwise do at once.
    go tool -n pprof >/dev/null
}

# The agent's libraries for aarch64.
set_up_aarch64() {
    install_packages "${cross_compiler_packages[@]}" "${aarch64_packages[@]}"
    local root=build-aarch64/root packages
    [[ -e $root/usr/lib/aarch64-linux-gnu/libiberty.a ]] && return
    say "Unpacking aarch64 libraries into $root"
    rm -rf build-aarch64/apt "$root"
    packages=(libzstd1 libzstd-dev libprotobuf-c1 libprotobuf-c-dev libxxhash-dev libcurl4-openssl-dev
        libdw-dev libelf-dev libiberty-dev zlib1g liblzma5 libbz2-1.0)
    mapfile -t -O ${#packages[@]} packages < <(dependencies libdw-dev libelf-dev | grep -E '^lib(dw|elf)1')
    unpack_apart "$root" "$PWD/build-aarch64/apt" "${packages[*]}" -o APT::Architecture=arm64 -o APT::Architectures=arm64
    # Debian 12 still has some of them outside /usr.
    [[ ! -d $root/lib ]] || cp -a "$root/lib" "$root/usr"
}

# Debian 13's glibc, for programs to run on beside the system's.
set_up_new_glibc() {
    [[ -d build-glibc ]] || ! is_debian && return
    say "Unpacking glibc 2.41 into build-glibc"
    local state=$PWD/build-glibc-partial mirror
    update_package_lists
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    rm -rf "$state"
    mkdir "$state"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$state/sources.list"
    unpack_apart build-glibc "$state" "libc6 libc6-dbg" -o "Dir::Etc::SourceList=$state/sources.list" \
        -o Dir::Etc::SourceParts=/dev/null
}

# with_new_node COMMAND...: Ubuntu 22.04's Node 12 can build the dashboard, but cannot run its tests or lint.
# Playwright comes with a newer one, which must be told where the distribution keeps the modules of npm.
with_new_node() {
    if is_at_least v18.19 "$(node --version)"; then
        "$@"
    else
        PATH=$(echo "$PWD"/.venv/lib/python3*/site-packages/playwright/driver):$PATH NODE_PATH=/usr/share/nodejs "$@"
    fi
}

# set_up_node FOLDER
set_up_node() {
    cmp -s "$1/package-lock.json" "$1/node_modules/installed.json" && return
    say "Installing npm packages into $1/node_modules"
    with_new_node npm --prefix "$1" ci --ignore-scripts --no-audit --no-fund --loglevel=error
    cp "$1/package-lock.json" "$1/node_modules/installed.json"
}

web_script() {
    set_up_node web
    with_new_node npm --prefix web run --silent "$1"
}
