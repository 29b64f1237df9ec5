"""What the columns of a table mean, and their values as positions, times and ids."""
