"""The pictures in the README and the docs, and the command that makes them."""
