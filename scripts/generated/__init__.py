"""Generated traffic that only benchmarks, measurements and tests use."""
