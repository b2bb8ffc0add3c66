"""Counts from run-time patching, which meet the sampled time by function and not by path."""

from stored import NO_UPLOADS, altered_copy

from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR  # Where a rollup of every level starts.


def test_watched_frames_keep_their_names_in_rollups(server):
    for second in range(0, 2 * HOUR, 100):
        upload = Upload("s", T0 + second)
        upload.frame("main", "code")
        upload.frame("parse", "watched")
        upload.frame("stripped", "watched", "/usr/bin/lua5.4", offset=0x40, symbol="")
        upload.series().metric("cpu", {"main;parse;stripped": 10})
        server.post(upload.encode())
    server.await_rollups()
    with altered_copy(server, NO_UPLOADS) as rolled:
        assert rolled.folded("s", "cpu", from_=T0, until=T0 + 2 * HOUR) == {"main;parse;lua5.4+0x40": 720}
