"""Reference lines: the curves along and across which traffic is measured."""
