"""Whole fits: which rows judge them, the learners, and how those are combined."""
