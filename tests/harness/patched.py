"""Made-up uploads of a program that is counted by patching.

    made = PatchedUpload("shop", start_s)
    made.add(cpu={"main;parse*": 30_000_000}, calls={"parse": 12})

In the paths of a time, a name with a star is a watched frame and any other is plain code. In those of counts
and latencies, every name is a counted frame.
"""

from collections.abc import Mapping

from harness.upload import Series, Upload

SAMPLE_NS = 10_000_000
ANY = "[any caller]"


class PatchedUpload(Upload):
    def stack(self, path: str) -> str:
        """Declares the frames of an unwound stack, and returns what to call it in a series."""
        for name in path.split(";"):
            kind = "marker" if name.startswith("[") else "watched" if name.endswith("*") else "code"
            self.frame(f"unwound {name}", kind, symbol=name.rstrip("*"))
        return ";".join(f"unwound {name}" for name in path.split(";"))

    def add(
        self,
        cpu: Mapping[str, int],
        calls: Mapping[str, int] | None = None,
        missed: Mapping[str, tuple[int, float]] | None = None,
        wall: Mapping[str, int] | None = None,
        thread: str = "main",
    ) -> Series:
        """`missed` has each path's calls with their variance."""
        series = self.series(thread=thread)
        for name, times in (("cpu", cpu), ("wall", wall or cpu)):
            series.metric(name, {self.stack(path): ns for path, ns in times.items()})
        if calls is not None:
            series.metric("calls", calls)
        if missed:
            values, variances = zip(*missed.values(), strict=True)
            series.metric("missed_calls", dict(zip(missed, values, strict=True)), variances=variances)
        return series

    def uncounted(self, *functions: str) -> None:
        self.series(thread="emberline").metric("uncounted", dict.fromkeys(functions, 1), "ns")
