//! Dividing a file among threads: by its row groups, and further where those are few and large.

use std::ops::Range;

use parquet::column::page::PageReader;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use rowproof_objects::Reader;

use super::guard::guarded;
use super::pages::Pages;

const LEAST_ROWS: usize = if cfg!(test) { 1000 } else { 1 << 17 };
/// Each piece starts by passing the headers of all the pages before it in its row group.
const MOST_PIECES: usize = 128;

/// Some rows of one row group.
pub(super) struct Piece {
    pub group: usize,
    pub rows: Range<usize>,
}

/// An object's row groups stay whole, since each header that is passed would take a request.
pub(super) fn cut(file: &Reader, metadata: &ParquetMetaData, rows: u64, is_remote: bool) -> Vec<Piece> {
    let least = usize::try_from(rows).unwrap_or(usize::MAX).div_ceil(MOST_PIECES).max(LEAST_ROWS);
    let mut pieces = Vec::new();
    for (at, group) in metadata.row_groups().iter().enumerate() {
        let rows = usize::try_from(group.num_rows()).unwrap_or(0);
        let is_cut = !is_remote && rows / least >= 2 && has_small_pages(file, group, least);
        let count = if is_cut { rows / least } else { 1 };
        let start = |piece: usize| if piece == count { rows } else { piece * least };
        pieces.extend((0..count).map(|piece| Piece { group: at, rows: start(piece)..start(piece + 1) }));
    }
    pieces
}

/// Whether a piece can be reached without decompressing much that is before it. A list's pages may not say how many
/// rows they hold.
fn has_small_pages(file: &Reader, group: &RowGroupMetaData, most_rows: usize) -> bool {
    let first_page = || {
        let largest = group.columns().iter().max_by_key(|chunk| chunk.uncompressed_size())?;
        let mut pages = Pages::of(file, largest, 0).ok()?;
        if pages.peek_next_page().ok()??.is_dict {
            pages.skip_next_page().ok()?;
        }
        pages.peek_next_page().ok()??.num_levels
    };
    group.columns().iter().all(|chunk| chunk.column_descr().max_rep_level() == 0)
        && guarded(|| Ok(first_page())).is_ok_and(|rows| rows.is_some_and(|rows| rows <= 2 * most_rows))
}
