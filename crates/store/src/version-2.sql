-- What version 2 adds to version 1, beside the table `batches`.

-- If it is not NULL, the findings are an LZ4 block that holds so many bytes.
ALTER TABLE checkpoint_findings ADD COLUMN size INTEGER;
