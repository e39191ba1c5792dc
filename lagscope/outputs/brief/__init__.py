"""`--output brief`: lines for people, which fit 80 columns."""
