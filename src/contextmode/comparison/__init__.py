"""What each mode would save and lose on the user's own conversations."""
