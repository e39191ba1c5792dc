"""Everything that leaves lagscope other than the screen."""
