"""The charts draw themselves, as rows of styled text on one time axis."""
