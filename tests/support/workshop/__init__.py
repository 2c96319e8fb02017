"""Agents and an evaluator for the tests that kill real processes."""
