"""The page that shows what a model saw. Only `app` needs the `server` extra."""
