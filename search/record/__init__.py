"""What a search has done: its trials, their history and the result folder."""
