"""Whether /compare finds what is there, and how often it finds what is not."""

from bench.compare import real, selves, simulated


def run() -> None:
    simulated.run()
    real.run()
    selves.run()
