"""Real servers as context managers: on loopback, on free ports, logging into a given folder."""
