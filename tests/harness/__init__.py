"""What the end-to-end tests and the benchmarks share: real processes, and uploads to feed them."""
