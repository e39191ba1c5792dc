"""A dump's report: one HTML page with neither script nor network, and a Markdown summary."""
