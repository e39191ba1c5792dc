"""Where the user is looking, and the slow work under way on their behalf."""
