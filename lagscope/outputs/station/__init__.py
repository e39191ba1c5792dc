"""The weather station: a USB Bit Whacker on the desk that shows the latest complete second.

`wiring` says which pin shows what, `display` turns the gauges into pin values, `board` speaks the
firmware's protocol, and `driver` keeps the two in step from a thread of its own.
"""
