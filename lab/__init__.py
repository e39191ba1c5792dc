"""Real servers, real load and injected faults, to measure how often lagscope is right."""
