"""The proxy: it stands where a provider's API stood, and fits each request on its way through."""
