"""Loss terms. Each is a mean over samples, so a batch can be split among workers in any way."""
