"""Who speaks when, without names: segments, their clustering, turns, and transcripts."""
