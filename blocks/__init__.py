"""GNU Radio blocks: thin wrappers over the algorithms in `airfed`."""
