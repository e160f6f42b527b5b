"""Samples to frames, speech and embeddings."""
