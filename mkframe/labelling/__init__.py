"""Labelling while a model learns: the folder's labels, the learner, and what to label next."""
