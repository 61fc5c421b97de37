"""Optional models that summarise, extract facts and classify. Every prompt is built without them too."""
