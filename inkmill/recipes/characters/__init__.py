"""The stages of a character model."""
