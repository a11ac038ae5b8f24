"""Makes the starting inputs of the fuzzers."""
