"""What the command line, Python and the server all call."""
