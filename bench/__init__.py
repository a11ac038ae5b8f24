"""The benchmark: headrace beside fio and other engines. See docs/benchmarks.md."""
