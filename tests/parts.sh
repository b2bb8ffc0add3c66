# shellcheck shell=bash
# Part of ./dev: the parts of "./dev test".

web_script() {
    set_up_node web
    npm --prefix web run --silent "$1"
}

build_with_asan() { build_strictly build-asan -DCMAKE_C_COMPILER=gcc -DEMBERLINE_SANITIZE=address,undefined; }

unit_tests() { ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error; }

# end_to_end_tests FOLDER [PYTEST OPTION...]
end_to_end_tests() { EMBERLINE_BUILD=$1 .venv/bin/pytest -q -n "$(nproc)" --dist loadfile "${@:2}"; }

run_fuzzer() {
    set_up_clang_runtime
    say "Building in build-fuzz"
    cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DEMBERLINE_TESTS=ON -DEMBERLINE_AGENT=OFF \
        -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1' \
        -DEMBERLINE_SANITIZE=address,undefined,fuzzer-no-link >/dev/null
    cmake --build build-fuzz --target fuzz
    EMBERLINE_BUILD=build-fuzz PYTHONPATH=tests .venv/bin/python -m fuzz "$@"
}

test_part() {
    case $1 in
    unit)
        build_strictly build
        unit_tests build
        web_script test
        ;;
    e2e)
        set_up_clang_runtime
        set_up_stock
        set_up_new_glibc
        set_up_go
        set_up_node web
        build_strictly build
        end_to_end_tests build --ignore tests/e2e/packaging --ignore tests/e2e/cluster
        ;;
    firefox)
        command -v firefox-esr >/dev/null || command -v firefox >/dev/null || install_packages firefox-esr
        build_strictly build
        end_to_end_tests build tests/e2e/page --firefox -m firefox
        ;;
    cluster)
        set_up_clickhouse
        # Without the data frame libraries, which are most of its size.
        .venv/bin/pip install --quiet --disable-pip-version-check --no-deps -r tests/requirements-cluster.txt
        build_with_asan
        # These often wait, so they share the cores. The longest go first.
        end_to_end_tests build-asan -n 4 --no-loadscope-reorder --store clickhouse tests/e2e/server/test_rollups.py \
            tests/e2e/cluster tests/e2e/server/test_{queries_against_naive_merge,durability,dropping,ingest,snapshots,symbols,dates,deploys}.py
        ;;
    interop)
        set_up_go
        set_up_node tests/interop/node
        say "Building the Go clients into build-interop"
        # Optimised, they take nearly twice as long to build.
        CGO_ENABLED=0 go build -C tests/interop/go -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags=-w \
            -o "$PWD/build-interop/" ./...
        build_strictly build
        end_to_end_tests build tests/interop -n 0
        ;;
    packaging)
        install_packages git "${packaging_packages[@]}"
        build_strictly build
        end_to_end_tests build tests/e2e/packaging
        ;;
    clang)
        build_strictly build-clang -DCMAKE_C_COMPILER=clang
        unit_tests build-clang
        end_to_end_tests build-clang tests/e2e/agent/test_counts.py -k 'gcc-O2 or fork'
        ;;
    asan)
        set_up_clang_runtime
        set_up_stock
        build_with_asan
        unit_tests build-asan
        end_to_end_tests build-asan tests/e2e/agent tests/e2e/run tests/e2e/server
        ;;
    tsan)
        # With the ordinary server, since ThreadSanitizer cannot see GLib's locks.
        build_strictly build
        build_strictly build-tsan -DCMAKE_C_COMPILER=gcc -DEMBERLINE_SANITIZE=thread -DEMBERLINE_SERVER=OFF
        ln -sf ../../build/bin/emberline build-tsan/bin/emberline
        end_to_end_tests build-tsan tests/e2e/agent -m threads
        ;;
    fuzz)
        run_fuzzer
        ;;
    aarch64)
        set_up_aarch64
        build_strictly build
        build build-aarch64 --toolchain tests/aarch64.cmake -DEMBERLINE_WERROR=ON -DEMBERLINE_SERVER=OFF
        ln -sf ../../build/bin/emberline build-aarch64/bin/emberline
        end_to_end_tests build-aarch64 tests/e2e/agent -m emulated -k 'not gcc-O0 and not gcc-O3'
        ;;
    *)
        usage >&2
        exit 2
        ;;
    esac
}

run_tests() {
    command -v chromium >/dev/null || test_packages+=(chromium)
    # Ubuntu's perf comes with a particular kernel, so there its test is skipped unless it is installed.
    command -v perf >/dev/null || ! grep -qx ID=debian /etc/os-release || test_packages+=(linux-perf)
    set_up "${check_packages[@]}" "${test_packages[@]}"
    set_up_python
    local parts=(unit e2e interop packaging clang asan tsan fuzz)
    # Ubuntu's usual sources have no packages for aarch64, no ClickHouse, and Firefox only as a snap.
    grep -qx ID=debian /etc/os-release && parts+=(firefox cluster aarch64)
    (($#)) || set -- "${parts[@]}"
    for part in "$@"; do
        say "Testing: $part"
        test_part "$part"
    done
}
