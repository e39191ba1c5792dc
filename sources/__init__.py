"""Everything that reads: files, standard input, recordings, /proc and /sys."""
