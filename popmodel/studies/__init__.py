"""Studies of many fits: running them so that they can be resumed, and what they add up to."""
