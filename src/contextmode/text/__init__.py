"""What can be read from a piece of text alone, in English and Chinese."""
