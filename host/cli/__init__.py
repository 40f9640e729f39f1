"""The `airfed` command: one module for each subcommand."""
