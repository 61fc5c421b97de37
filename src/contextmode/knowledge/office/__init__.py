"""Readers of PDF, Word and Excel files. They need the extra "files", so each is imported on first use."""
