"""Moves observations from feeds into timelines, live or from archives."""
