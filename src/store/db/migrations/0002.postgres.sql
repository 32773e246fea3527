-- PostgreSQL would fill in the default for a writer of the first release, which SQLite refuses.
ALTER TABLE chains ALTER COLUMN rows_version DROP DEFAULT;

-- The words that begin alike must lie together, as they do in SQLite.
ALTER TABLE words ALTER COLUMN word TYPE TEXT COLLATE "C";
