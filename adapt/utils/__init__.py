"""What every package uses: files, names, messages, pages and running in parallel."""
