"""The parts of `dynmodel eval`, which runs a file as experiments in a scratch database."""
