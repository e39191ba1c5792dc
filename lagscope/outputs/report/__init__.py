"""A dump's report: one HTML page with inline charts, and neither script nor network."""
