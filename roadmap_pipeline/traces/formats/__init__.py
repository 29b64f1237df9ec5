"""One module for each file format. Each turns a file into a `Table` and imports its own library."""
