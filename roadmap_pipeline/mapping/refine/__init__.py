"""The refinement loop: match, prune, refit and grow."""
