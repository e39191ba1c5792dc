"""One module for each command, each with `run(args)`, which returns the exit status."""
