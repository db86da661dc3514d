"""Checkpoints of the original implementations."""
