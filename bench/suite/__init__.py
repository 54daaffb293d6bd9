"""The benchmarks that bench/run runs."""
