//! Internal to rowproof: files on a disk or in an object store.
