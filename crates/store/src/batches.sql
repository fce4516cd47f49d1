-- Differences that came in key order. No two batches of a table have overlapping ranges of keys. Where `differences` has
-- a key too, those came later.
CREATE TABLE batches (
    number         INTEGER PRIMARY KEY,
    run            INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    table_number   INTEGER NOT NULL,
    first_key      BLOB NOT NULL,
    last_key       BLOB NOT NULL,
    kinds          TEXT NOT NULL,     -- all that it holds: ',missing,changed,'
    columns        TEXT NOT NULL,     -- all that differ in any of its rows: ',2,5,'
    least_label    TEXT NOT NULL,
    greatest_label TEXT NOT NULL,
    size           INTEGER NOT NULL,  -- of the body, before it was compressed
    body           BLOB NOT NULL      -- an LZ4 block of one Packed after another, in postcard's encoding
) STRICT;
CREATE INDEX batches_by_key ON batches (run, table_number, last_key, kinds, columns, least_label, greatest_label);
