"""The views. Each turns the state into the sections of one screen."""
