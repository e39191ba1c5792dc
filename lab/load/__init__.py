"""Clients that count their answers and time them, as the truth to hold lagscope against."""
