"""Lines of styled text, scales and bars. Nothing here knows what is being shown."""
