"""What a search is told: its config, its metric and the user's own code."""
