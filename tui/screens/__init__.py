"""The main screen, the pages of text that open over it, and the prompts."""
