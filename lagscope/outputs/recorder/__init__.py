"""The flight recorder: `sink` takes observations, `writer` frames them, `store` keeps them.

Each second goes to a journal, so that a crash loses next to nothing. Each minute is then packed
into one frame of a segment, at a fraction of the size, and the journal starts again.
"""
