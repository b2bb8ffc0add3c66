"""Asks about incidents and their quiet twins, and counts the answers."""

from collections import Counter, defaultdict

from bench.stats import print_table
from harness.incidents import INTERVAL_S, Incident, leader
from harness.server import Server

HEADER = ["Cause leads", "False all-clears", "When, to a slice", "False alarms", "Quiet ones cleared"]
TARGETS = ["Target", "95% or more", "none", "", "5% or less", ""]


class Score:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.answers: dict[str, dict[str, Counter[bool]]] = defaultdict(lambda: defaultdict(Counter))

    def add(self, kind: str, incident: Incident, is_planted: bool) -> None:
        reply = self.server.get("compare", **incident.query)
        if not is_planted:
            self.note(kind, "False alarms", reply["outcome"] == "changed")
            self.note(kind, "Quiet ones cleared", reply["outcome"] == "unchanged")
            return
        gate = self.server.get("compare", **incident.query, fail_above="10%")["verdict"]
        self.note(kind, "Cause leads", leader(reply) == incident.cause)
        self.note(kind, "False all-clears", reply["outcome"] == "unchanged" or gate == "pass")
        if incident.span_s:
            side, during = reply["current"], (reply["changes"] or [{}])[0].get("during")
            slice_s = (side["until_ms"] - side["from_ms"]) / 1000 / side["slices"] + INTERVAL_S
            found_s = [during["from_ms"] / 1000, during["until_ms"] / 1000] if during else [0, 0]
            errors_s = [abs(found - true) for found, true in zip(found_s, incident.span_s, strict=True)]
            self.note(kind, "When, to a slice", max(errors_s) <= slice_s)

    def add_fleet(self, kind: str, incident: Incident, is_planted: bool) -> None:
        """The odd host is h0, and nothing says so beforehand."""
        reply = self.server.get("outliers", service=incident.query["service"])
        if is_planted:
            first = [(each["labels"], each["function"]) for each in reply["outliers"][:1]]
            self.note(kind, "Cause leads", first == [({"host": "h0"}, incident.cause)])
            self.note(kind, "False all-clears", reply["verdict"] == "alike")
        else:
            self.note(kind, "False alarms", reply["verdict"] == "outliers")
            self.note(kind, "Quiet ones cleared", reply["verdict"] == "alike")

    def note(self, kind: str, question: str, answer: bool) -> None:
        self.answers[kind][question][answer] += 1

    def print(self, title: str) -> None:
        def cell(answers: Counter[bool]) -> str:
            return f"{answers[True]} of {answers.total()}" if answers else ""

        rows = [[kind, *(cell(answers[name]) for name in HEADER)] for kind, answers in self.answers.items()]
        print_table([title, *HEADER], [*rows, TARGETS])
