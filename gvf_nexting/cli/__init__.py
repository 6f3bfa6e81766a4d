"""The commands of gvf-nexting: thin."""
