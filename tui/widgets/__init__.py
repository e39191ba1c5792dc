"""The parts of the main screen. Each has a `show` method that takes the state."""
