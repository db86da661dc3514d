"""Speed and memory, alone or beside the papers' own code."""
