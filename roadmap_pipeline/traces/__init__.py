"""Reading, cleaning and splitting traces."""
