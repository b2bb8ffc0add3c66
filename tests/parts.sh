# shellcheck shell=bash
# Part of ./dev: the parts of "./dev test".

quick_parts=(unit e2e)
other_parts=(extra interop packaging clang asan tsan ubsan fuzz firefox cluster aarch64)

build_with_asan() { build_strictly build-asan -DCMAKE_C_COMPILER=gcc -DEMBERLINE_SANITIZE=address,undefined; }

unit_tests() { ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error; }

# end_to_end_tests FOLDER [PYTEST OPTION...]: with more workers than cores, since many tests wait for a disk or a timer.
end_to_end_tests() { EMBERLINE_BUILD=$1 .venv/bin/pytest -q -n $(($(nproc) + 2)) --dist loadfile "${@:2}"; }

run_fuzzer() {
    set_up_clang_runtime
    say "Building in build-fuzz"
    # An ordinary agent, to record the collector's seeds with.
    cmake -S . -B build-fuzz/plain -G Ninja --log-level=WARNING -DEMBERLINE_SERVER=OFF -DEMBERLINE_EXAMPLES=OFF >/dev/null
    cmake --build build-fuzz/plain
    cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DEMBERLINE_TESTS=ON -DEMBERLINE_AGENT=ON \
        -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1' \
        -DEMBERLINE_SANITIZE=address,undefined,fuzzer-no-link >/dev/null
    cmake --build build-fuzz --target fuzz fuzz_collector
    EMBERLINE_BUILD=build-fuzz/plain PYTHONPATH=tests .venv/bin/python -m fuzz --build build-fuzz "$@"
}

test_part() {
    local without_other_parts=(--ignore tests/e2e/packaging --ignore tests/e2e/cluster)
    case $1 in
    unit)
        build_strictly build
        unit_tests build
        web_script test
        ;;
    e2e)
        set_up_test_browser
        set_up_node web
        build_strictly build
        end_to_end_tests build "${without_other_parts[@]}" -m 'not slow and not extra_tools'
        ;;
    extra)
        set_up_test_browser
        set_up_node web
        set_up_extra_tools
        build_strictly build
        end_to_end_tests build "${without_other_parts[@]}" -m 'slow or extra_tools'
        ;;
    firefox)
        has_browser firefox || install_packages firefox-esr
        build_strictly build
        end_to_end_tests build tests/e2e/page --firefox -m firefox
        ;;
    cluster)
        set_up_clickhouse
        # Without the data frame libraries, which are most of its size.
        .venv/bin/pip install --quiet --disable-pip-version-check --no-deps -r tests/requirements-cluster.txt
        build_with_asan
        # The longest go first.
        end_to_end_tests build-asan --no-loadscope-reorder --store clickhouse tests/e2e/server/test_rollups.py \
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
        with_new_node end_to_end_tests build tests/interop -n 0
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
        set_up_extra_tools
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
    ubsan)
        # With no runtime, it can also check the sleds' hooks and the heap's shim. A finding is a SIGILL.
        set_up_extra_tools
        build_strictly build
        build_strictly build-ubsan -DCMAKE_C_COMPILER=gcc -DEMBERLINE_TRAP_UNDEFINED=ON -DEMBERLINE_SERVER=OFF
        # A copy, since the launcher preloads the agent that is beside it.
        cp build/bin/emberline build-ubsan/bin/
        end_to_end_tests build-ubsan tests/e2e/agent/test_{sleds,heap*,sampling,sites}.py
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
    esac
}

# Sets `reason` and succeeds if this system lacks what a part needs.
cannot_run() {
    case $1 in
    cluster)
        reason="apt-get has no clickhouse-server here"
        [[ ! -d build-clickhouse ]] && ! is_available clickhouse-server
        ;;
    firefox)
        reason="apt-get has no firefox-esr here, and a snap cannot be used"
        ! has_browser firefox && ! has_browser firefox-esr && ! is_available firefox-esr
        ;;
    aarch64)
        reason="only Debian's usual sources have libraries for aarch64"
        ! is_debian
        ;;
    *) false ;;
    esac
}

# record NAME OUTCOME: adds a line to the summary, with the time since the line before.
record() {
    summary+=("$(printf '%-10s %4d s  %s' "$1" $((SECONDS - recorded_s)) "$2")")
    recorded_s=$SECONDS
}

print_summary() {
    (($? == 0)) || record "$part" FAILED
    say "Summary"
    printf '%s\n' "${summary[@]}"
    printf '%-10s %4d s\n' total "$SECONDS"
}

run_tests() {
    local is_named=false reason
    case $* in
    '') set -- "${quick_parts[@]}" ;;
    rest) set -- "${other_parts[@]}" ;;
    all) set -- "${quick_parts[@]}" "${other_parts[@]}" ;;
    *) is_named=true ;;
    esac
    for part in "$@"; do
        [[ " ${quick_parts[*]} ${other_parts[*]} " == *" $part "* ]] || refuse "there is no test part \"$part\""
    done

    # Not local: the trap runs after this function has returned.
    summary=() recorded_s=0 part=install
    trap print_summary EXIT
    set_up "${check_packages[@]}" "${test_packages[@]}"
    # Debian 13 has taken it out of binutils.
    command -v ld.gold >/dev/null || install_packages binutils-gold
    set_up_clang_runtime
    set_up_perf
    set_up_python
    record install 'done'

    for part in "$@"; do
        say "Testing: $part"
        if cannot_run "$part"; then
            echo "This part cannot run: $reason." >&2
            $is_named && exit 1
            record "$part" "NOT RUN: $reason"
        else
            test_part "$part"
            record "$part" passed
        fi
    done
}
