"""Texts as vectors, made in the background, for documents and for a conversation's messages."""
