"""The profiles that the page's tests look at. Their numbers are round, so that tests can state them."""

import random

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


HOSTILE = "<img src=x onerror=alert(1)>"


def deploy() -> list[Upload]:
    """A minute of version 1.4 and one of 1.5, in which `parse` is slower, `find` is called twice as often,
    the cache mostly misses, and `legacy` has gone. One function has a HOSTILE name, and is slower too."""
    dice, uploads = random.Random(1), []
    for step in range(12):
        is_new = step >= 6
        upload = Upload("cart", START_S + 10 * step, labels={"version": "1.5" if is_new else "1.4"})
        paths = {
            "handle": (1000, 100),
            "handle;parse": (1000, 900 if is_new else 200),
            "handle;price": (1000, 100),
            "handle;price;find": (8000, 800) if is_new else (4000, 400),
            f"handle;{HOSTILE}": (1000, 500 if is_new else 200),
            "handle;render": (1000, 200),
        } | ({} if is_new else {"handle;render;legacy": (1000, 400)})
        series = upload.series()
        series.metric(
            "cpu", {path: round(ms * MS * dice.uniform(0.99, 1.01)) for path, (_, ms) in paths.items()}
        )
        series.metric("calls", {path: calls for path, (calls, _) in paths.items()})
        series.latency(
            "handle;parse", [dice.randrange(190_000, 210_000) * (4 if is_new else 1) for _ in range(40)]
        )
        series.values(
            "cache", "handle;parse", {"hit": 200, HOSTILE: 800} if is_new else {"hit": 900, HOSTILE: 100}
        )
        uploads.append(upload)
    return uploads
