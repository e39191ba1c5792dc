"""Keyed, consistent stand-ins for whatever names a person, a client or a host.

Observations are redacted before they are analysed, so nothing private can come back through a
verdict. Text is kept only where it is known to be harmless.
"""
