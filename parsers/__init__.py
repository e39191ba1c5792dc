"""Bytes in, observations out. Nothing here opens a file or reads a clock."""
