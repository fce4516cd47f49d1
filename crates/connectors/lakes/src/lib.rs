//! Internal to rowproof: which files and rows make up a version of a Delta Lake or Iceberg table.
