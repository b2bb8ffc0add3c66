"""The profiles that the page's tests look at. Their numbers are round, so that tests can state them."""

from harness.upload import Upload

START_S = 1_700_000_000  # 2023-11-14 22:13:20 UTC
MS = 1_000_000
LOOKUP = "shop::Cache<int>::lookup(char const*)"


def shop(start_s: float | None, host: str = "a") -> Upload:
    """One second of CPU time, which the flame graph draws as:

    main                                                  0-100%
    parse 0-60%                  render 60-90%
    lex 0-10%  lookup 10-40%     memcpy 60-80%, which is not counted
    """
    upload = Upload("shop", start_s, labels={"host": host})
    upload.frame("lookup", symbol="_ZN4shop5CacheIiE6lookupEPKc")
    upload.frame("memcpy", "code", module="/lib/libc.so.6")
    paths = {
        "main": (100, 1),
        "main;parse": (200, 100),
        "main;parse;lex": (100, 5000),
        "main;parse;lookup": (300, 250),
        "main;render": (100, 10),
    }
    cpu = {path: ms * MS for path, (ms, _) in paths.items()} | {"main;render;memcpy": 200 * MS}
    series = upload.series()
    series.metric("cpu", cpu)
    series.metric("wall", {"main": 9000 * MS, "main;parse": 1000 * MS})
    series.metric("calls", {path: calls for path, (_, calls) in paths.items()})
    series.latency("main;parse", [1000] * 80 + [40_000] * 15 + [3 * MS] * 5)
    series.values("token_size", "main;parse;lex", {1: 600, 4: 300, 100: 100})
    # The hosts disagree on the second command, so merged counts have an error.
    commands = {"GET": 70, "PUT": 20, "HEAD": 10} if host == "a" else {"GET": 70, "HEAD": 20, "PUT": 10}
    series.values("command", "main;render", commands, keep=2)
    return upload


def shop_history() -> list[Upload]:
    """Four uploads over five steps of 10 s, the third of which has none."""
    return [shop(START_S + offset, host) for offset, host in [(0, "a"), (10, "a"), (30, "a"), (40, "b")]]
