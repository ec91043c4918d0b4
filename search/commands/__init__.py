"""One module for each command. Each imports its libraries only when it runs."""
