"""The types of columns, one a file: each cell is a view of a hidden, continuous value."""
