"""An app with the agents that the benchmarks run."""
