"""Runs the tasks: their state changes, queues, slots, recovery and streams. Agents use none of it directly."""
