"""From state to prompt. Pure: no I/O, no clock, no randomness."""
