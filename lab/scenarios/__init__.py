"""One module for each command that puts a claim about lagscope to the test."""
