-- What version 2 adds to version 1, beside the table `batches`.

-- If it is not NULL, the findings are an LZ4 block that holds so many bytes.
ALTER TABLE checkpoint_findings ADD COLUMN size INTEGER;

-- For `Store::trends`.
CREATE INDEX runs_by_series ON runs (series, start ->> 'addresses', job, request ->> 'tables', number DESC);
CREATE INDEX runs_applied ON runs (number) WHERE header ->> 'action' = 'apply';
