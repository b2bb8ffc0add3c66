"""Benchmarks: `./dev bench [NAME...]`. Each measures its peers in the same run, and checks its results."""
