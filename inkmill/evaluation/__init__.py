"""Held-out scores that contain no loss weight."""
