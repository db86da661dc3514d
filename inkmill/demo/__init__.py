"""The whole product in one command, on pictures that install with it."""
