"""The screen.

`state/` knows where the user is looking, and keys change it through `actions.py`. `frame.py` turns
it into lines of styled text: a page from `pages/`, made of `parts/`, drawn with `drawing/`. None of
these knows Textual. `app.py` feeds them keys and time, and paints the rows that changed.
"""
