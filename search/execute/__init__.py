"""Running stages: the executor, and its back ends."""
