"""The vocabulary shared by every layer, and the timeline that holds it."""
