"""What has been taught: the SQLite file, snapshots of it, and changes to it."""
