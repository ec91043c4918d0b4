"""Getting cells out of files and in-memory tables. Nothing here decides what they mean."""
