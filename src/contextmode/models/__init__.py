"""Optional models and what is known of any model. Every prompt is built without calling one too."""
