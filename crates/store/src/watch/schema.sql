-- What a watch's run has besides its tables and its open differences. The first watch adds these to a store.

CREATE TABLE IF NOT EXISTS watch_statuses (
    run    INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    status TEXT NOT NULL  -- WatchStatus
) STRICT;

CREATE TABLE IF NOT EXISTS watch_events (
    number       INTEGER PRIMARY KEY,
    run          INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    table_number INTEGER,        -- of a difference that was resolved; NULL for a gap
    body         BLOB NOT NULL   -- StoredEvent
) STRICT;
CREATE INDEX IF NOT EXISTS watch_events_by_run ON watch_events (run);

CREATE TABLE IF NOT EXISTS watch_samples (
    run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seconds INTEGER NOT NULL,  -- the length of a slot
    slot    INTEGER NOT NULL,  -- counted from 1970
    backlog INTEGER NOT NULL,
    open    INTEGER,
    PRIMARY KEY (run, seconds, slot)
) STRICT, WITHOUT ROWID;
