"""The memory cap."""

import pytest

from harness import programs
from harness.profiled import Profile, puppet, wait_until
from harness.programs import build

pytestmark = pytest.mark.also_launched


@pytest.mark.threads
@pytest.mark.parametrize("cap_mib", [None, 8])
def test_64_threads_of_nested_json_stay_in_the_cap_stay_exact_and_recover(server, cap_mib):
    with puppet(build("nested_json.c")) as idle:
        idle.read()
        unprofiled_mib = idle.peak_rss_mib()

    seen = Profile(server, "nested_json")
    variables = {"EMBERLINE_URL": server.url, "EMBERLINE_INTERVAL": "500ms"}
    if cap_mib:
        variables["EMBERLINE_MEMORY"] = f"{cap_mib}M"
    with puppet(build("nested_json.c"), **variables) as program:
        values, parser_calls = map(int, program.read().split())
        steps = 0

        def every_thread_has_its_new_path():
            nonlocal steps
            program.step()
            steps += 1
            return seen.listing() and seen.paths().get("run;calm;calm_leaf", 0) > 10 * 64

        wait_until(every_thread_has_its_new_path, "the tries have recovered")
        added_mib = program.peak_rss_mib() - unprofiled_mib
        notices = program.finish()

    # The least cap may have no room for a thread's samples either.
    (notice,) = (line for line in notices if not (cap_mib and "no memory to sample" in line))
    assert f"did not fit in {cap_mib or 64} MiB and are counted under [truncated]" in notice
    counts = seen.functions()
    assert sum(counts.values()) == 1 + 64 + parser_calls + 2 * 64 * steps
    if not cap_mib:
        # The least cap may not even have room for a count of each function on each thread.
        assert counts["calm"] == counts["calm_leaf"] == 64 * steps
        assert counts["parse_value"] == values

    truncated = sum(count for path, count in seen.paths().items() if path.startswith("[truncated]"))
    assert 0 < truncated == seen.listing()["health"]["truncated_calls"]
    assert seen.paths("unwinds") == {}
    if not programs.sanitizers():
        assert added_mib < (cap_mib or 64) + programs.LIBCURL_MIB
