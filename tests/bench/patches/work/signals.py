"""Works while a timer's signal keeps interrupting it."""

import signal

signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
print(sum(len(str(sorted(range(round_ % 500)))) for round_ in range(20_000)))
signal.setitimer(signal.ITIMER_REAL, 0)
